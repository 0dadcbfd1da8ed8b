package wordpiece

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode"

	"github.com/opkit/opkit/internal/format/modelfile"
)

const (
	tokenizerFile  = "tokenizer.json"
	settingsFile   = "tokenizer_config.json"
	vocabularyFile = "vocab.txt"
	specialFile    = "special_tokens_map.json"
	addedFile      = "added_tokens.json"
)

// description is tokenizer.json.
type description struct {
	Added        []addedToken `json:"added_tokens"`
	Normalizer   normalizer
	PreTokenizer struct{ Type string } `json:"pre_tokenizer"`
	Template     template              `json:"post_processor"`
	Truncation   struct{ Direction string }
	Model        struct {
		Type        string
		Unknown     string          `json:"unk_token"`
		Prefix      string          `json:"continuing_subword_prefix"`
		LongestWord int             `json:"max_input_chars_per_word"`
		Vocab       json.RawMessage // its form depends on Type
	}

	file        string // that the vocabulary came from
	vocabulary  map[string]int32
	first, last string
}

type template struct {
	Type     string
	Single   []struct{ SpecialToken, Sequence struct{ ID string } }
	CLS, SEP [1]string // each is followed by its id
}

// Options are what a model's other files say about its tokenizer.
type Options struct {
	Class     string // the tokenizer_class, unless tokenizer_config.json has one
	Lowercase bool   // whatever the tokenizer's files say
}

// Load reads tokenizer.json, or else vocab.txt, with the settings beside it. The
// most tokens that the files allow is maxLength, or 0 if they set no limit.
func Load(fsys fs.FS, options Options) (t *Tokenizer, maxLength int, err error) {
	s, err := readSettings(fsys, options.Class)
	if err != nil {
		return nil, 0, err
	}
	d, err := readDescription(fsys)
	if err != nil {
		return nil, 0, err
	}
	if side := cmp.Or(s.Truncation, d.Truncation.Direction, "right"); !strings.EqualFold(side, "right") {
		return nil, 0, modelfile.Unsupportedf(settingsFile, `truncation_side is %q; want "right"`, side)
	}
	if s.rebuilds || d.file == vocabularyFile {
		s.rebuild(d)
	}
	if options.Lowercase && !d.Normalizer.Lowercase {
		d.Normalizer.Lowercase = true
		d.Normalizer.StripAccents = cmp.Or(d.Normalizer.StripAccents, new(false))
	}
	if t, err = d.build(s); err != nil {
		return nil, 0, err
	}
	return t, s.maxLength(), nil
}

func defaults() *description {
	d := &description{Normalizer: normalizer{Clean: true, Ideographs: true, Lowercase: true}, first: "[CLS]", last: "[SEP]"}
	d.Model.Type, d.Model.Unknown, d.Model.Prefix, d.Model.LongestWord = "WordPiece", "[UNK]", "##", 100
	return d
}

func readDescription(fsys fs.FS) (*description, error) {
	d := defaults()
	err := d.readTokenizer(fsys)
	if errors.Is(err, fs.ErrNotExist) {
		if err = d.readVocabulary(fsys); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("the model has no %s: %w", tokenizerFile, err)
		}
	}
	return d, err
}

func (d *description) readTokenizer(fsys fs.FS) error {
	d.file = tokenizerFile
	if err := modelfile.ReadJSON(fsys, tokenizerFile, d); err != nil {
		return err
	}
	for _, part := range []struct{ name, got, want string }{
		{"model", d.Model.Type, "WordPiece"},
		{"normalizer", d.Normalizer.Type, "BertNormalizer"},
		{"pre_tokenizer", d.PreTokenizer.Type, "BertPreTokenizer"},
	} {
		if part.got != part.want {
			return modelfile.Unsupportedf(tokenizerFile, "its %s is %q; want %q", part.name, part.got, part.want)
		}
	}
	switch t := d.Template; {
	case t.Type == "BertProcessing":
		d.first, d.last = t.CLS[0], t.SEP[0]
	case t.Type == "TemplateProcessing" && len(t.Single) == 3 && t.Single[1].Sequence.ID != "":
		d.first, d.last = t.Single[0].SpecialToken.ID, t.Single[2].SpecialToken.ID
	default:
		return modelfile.Unsupportedf(tokenizerFile, "its post_processor is %q; want one that gives [CLS] text [SEP]", t.Type)
	}
	if err := json.Unmarshal(d.Model.Vocab, &d.vocabulary); err != nil {
		return modelfile.Invalidf(tokenizerFile, "its vocab: %w", err)
	}
	return nil
}

func (d *description) readVocabulary(fsys fs.FS) error {
	d.file, d.vocabulary = vocabularyFile, map[string]int32{}
	text, err := modelfile.ReadText(fsys, vocabularyFile)
	if !bytes.Contains(text, []byte("\n")) { // otherwise a lone CR may be in a token
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	var id int32
	for line := range strings.Lines(string(text)) {
		d.vocabulary[strings.TrimRightFunc(line, unicode.IsSpace)] = id
		id++
	}
	return err
}

func (d *description) build(s *settings) (*Tokenizer, error) {
	t := &Tokenizer{
		normalizer: d.Normalizer, starts: d.vocabulary, continuations: map[string]int32{},
		longestWord: max(d.Model.LongestWord, 0), chunkSize: chunkSize,
	}
	for piece, id := range d.vocabulary {
		if id < 0 {
			return nil, modelfile.Invalidf(d.file, "a token has the id %d; want 0 or more", id)
		}
		if rest, ok := strings.CutPrefix(piece, d.Model.Prefix); ok {
			t.continuations[rest] = id
		}
		if piece != "" { // no text gives the id of a blank line
			t.size = max(t.size, int(id)+1)
		}
	}
	listed := s.listedTokens(d.Added)
	added := numberTokens(d.vocabulary, listed, s.special.all())
	var lacking error
	use := func(token string, among map[string]addedToken) int32 {
		id, ok := d.vocabulary[token]
		if a, isAdded := among[token]; isAdded {
			id, ok = a.ID, true
		}
		if !ok {
			lacking = modelfile.Invalidf(d.file, "the vocabulary lacks %q", token)
		}
		t.size = max(t.size, int(id)+1)
		return id
	}
	for _, token := range listed {
		use(token.Content, added)
	}
	if t.first, t.last, t.unknown = use(d.first, added), use(d.last, added), use(d.Model.Unknown, nil); lacking != nil {
		return nil, lacking
	}
	return t, t.matchTokens(added, s.SplitSpecial)
}

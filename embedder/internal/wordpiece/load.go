package wordpiece

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/opkit/opkit/internal/format/modelfile"
)

const (
	tokenizerFile  = "tokenizer.json"
	settingsFile   = "tokenizer_config.json"
	vocabularyFile = "vocab.txt"
)

// description is tokenizer.json.
type description struct {
	Added        []addedToken `json:"added_tokens"`
	Normalizer   normalizer
	PreTokenizer struct{ Type string } `json:"pre_tokenizer"`
	Template     template              `json:"post_processor"`
	Model        struct {
		Type        string
		Unknown     string          `json:"unk_token"`
		Prefix      string          `json:"continuing_subword_prefix"`
		LongestWord int             `json:"max_input_chars_per_word"`
		Vocab       json.RawMessage // its form depends on Type
	}

	vocabulary  map[string]int32
	first, last string
}

type addedToken struct {
	ID         int32
	Content    string
	Normalized bool
	SingleWord bool `json:"single_word"`
}

type template struct {
	Type     string
	Single   []struct{ SpecialToken, Sequence struct{ ID string } }
	CLS, SEP [1]string // each is followed by its id
}

// settings is tokenizer_config.json. What it says overrides tokenizer.json.
type settings struct {
	Lowercase    *bool   `json:"do_lower_case"`
	StripAccents *bool   `json:"strip_accents"`
	Ideographs   *bool   `json:"tokenize_chinese_chars"`
	MaxLength    float64 `json:"model_max_length"` // 1e30 stands for none
	Truncation   string  `json:"truncation_side"`
}

// Load reads tokenizer.json, or else vocab.txt, with tokenizer_config.json. With
// lower, text is lowercased whatever they say. The most tokens that the files
// allow is maxLength, or 0 if they set no limit.
func Load(fsys fs.FS, lower bool) (t *Tokenizer, maxLength int, err error) {
	d := defaults()
	file := tokenizerFile
	if err = d.readTokenizer(fsys); errors.Is(err, fs.ErrNotExist) {
		file = vocabularyFile
		if err = d.readVocabulary(fsys); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("the model has no %s: %w", tokenizerFile, err)
		}
	}
	if err != nil {
		return nil, 0, err
	}
	s := settings{Lowercase: &d.Normalizer.Lowercase, Ideographs: &d.Normalizer.Ideographs, Truncation: "right"}
	if err := modelfile.ReadOptionalJSON(fsys, settingsFile, &s); err != nil {
		return nil, 0, err
	}
	if s.Truncation != "right" {
		return nil, 0, modelfile.Unsupportedf(settingsFile, `truncation_side is %q; want "right"`, s.Truncation)
	}
	if s.StripAccents != nil {
		d.Normalizer.StripAccents = s.StripAccents
	}
	if lower && !d.Normalizer.Lowercase {
		d.Normalizer.Lowercase = true
		if d.Normalizer.StripAccents == nil {
			d.Normalizer.StripAccents = new(false)
		}
	}
	if s.MaxLength < 1<<30 {
		maxLength = int(s.MaxLength)
	}
	if t, err = d.build(); err != nil {
		return nil, 0, modelfile.Invalidf(file, "%w", err)
	}
	return t, maxLength, nil
}

func defaults() *description {
	d := &description{Normalizer: normalizer{Clean: true, Ideographs: true, Lowercase: true}, first: "[CLS]", last: "[SEP]"}
	d.Model.Type, d.Model.Unknown, d.Model.Prefix, d.Model.LongestWord = "WordPiece", "[UNK]", "##", 100
	return d
}

func (d *description) readTokenizer(fsys fs.FS) error {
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
	for _, token := range d.Added {
		if token.SingleWord {
			return modelfile.Unsupportedf(tokenizerFile, "the added token %q has single_word set", token.Content)
		}
	}
	if err := json.Unmarshal(d.Model.Vocab, &d.vocabulary); err != nil {
		return modelfile.Invalidf(tokenizerFile, "its vocab: %w", err)
	}
	return nil
}

func (d *description) readVocabulary(fsys fs.FS) error {
	text, err := modelfile.ReadText(fsys, vocabularyFile)
	if err != nil {
		return err
	}
	d.vocabulary = map[string]int32{}
	var id int32
	for line := range strings.Lines(string(text)) {
		d.vocabulary[strings.TrimRight(line, "\r\n")] = id
		id++
	}
	special := map[string]bool{"[PAD]": true, "[UNK]": true, "[CLS]": true, "[SEP]": true, "[MASK]": true}
	added := map[string]int32{}
	for token := range special {
		if id, ok := d.vocabulary[token]; ok {
			added[token] = id
		}
	}
	err = modelfile.ReadOptionalJSON(fsys, "added_tokens.json", &added)
	for token, id := range added {
		d.Added = append(d.Added, addedToken{ID: id, Content: token, Normalized: !special[token]})
	}
	return err
}

func (d *description) build() (t *Tokenizer, err error) {
	t = &Tokenizer{normalizer: d.Normalizer, starts: d.vocabulary, continuations: map[string]int32{}, longestWord: d.Model.LongestWord}
	var lowest int32
	count := func(id int32) { lowest, t.size = min(lowest, id), max(t.size, int(id)+1) }
	for piece, id := range d.vocabulary {
		if rest, ok := strings.CutPrefix(piece, d.Model.Prefix); ok {
			t.continuations[rest] = id
		}
		count(id)
	}
	raw, normalized := map[string]int32{}, map[string]int32{}
	for _, token := range d.Added {
		if token.Normalized {
			normalized[t.normalizer.apply(token.Content)] = token.ID
		} else {
			raw[token.Content] = token.ID
		}
		count(token.ID)
	}
	if lowest < 0 {
		return nil, fmt.Errorf("a token has the id %d; want 0 or more", lowest)
	}
	idOf := func(token string) int32 {
		id, ok := d.vocabulary[token]
		if !ok {
			err = fmt.Errorf("the vocabulary lacks %q", token)
		}
		return id
	}
	if t.unknown, t.first, t.last = idOf(d.Model.Unknown), idOf(d.first), idOf(d.last); err != nil {
		return nil, err
	}
	if t.raw, err = newAddedTokens(raw); err != nil {
		return nil, err
	}
	t.normalized, err = newAddedTokens(normalized)
	return t, err
}

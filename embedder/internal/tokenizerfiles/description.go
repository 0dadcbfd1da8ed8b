package tokenizerfiles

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
	"github.com/opkit/opkit/tokenizer"
)

// An object is a component of a tokenizer.json.
type object = map[string]any

// parts is what package tokenizer is given of a tokenizer.json.
type parts struct {
	Version       string                     `json:"version,omitempty"`
	Added         []addedToken               `json:"added_tokens"`
	Normalizer    object                     `json:"normalizer"`
	PreTokenizer  object                     `json:"pre_tokenizer"`
	Model         map[string]json.RawMessage `json:"model"`
	PostProcessor object                     `json:"post_processor"`
	Decoder       object                     `json:"decoder"`
}

// A description is a tokenizer.json that is open to changes.
type description struct {
	parts
	Truncation struct {
		Direction string
		MaxLength int `json:"max_length"`
	}
	Padding struct {
		Token string `json:"pad_token"`
	}

	file               string // that the vocabulary came from
	modelType, unknown string
	vocabulary         map[string]int32 // nil for Unigram
	size               int
	frame              *frame // if a class makes the post-processor
	overruled          bool   // the class remakes a tokenizer.json, unless it is for an export
}

func readDescription(fsys fs.FS) (*description, error) {
	d := &description{unknown: "[UNK]"}
	err := d.readTokenizer(fsys)
	if errors.Is(err, fs.ErrNotExist) {
		if err = d.readVocabulary(fsys); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("the model has no %s: %w", tokenizerFile, err)
		}
	}
	for token, id := range d.vocabulary {
		if token != "" { // no text gives the id of a blank line
			d.size = max(d.size, int(id)+1)
		}
	}
	return d, err
}

func (d *description) readTokenizer(fsys fs.FS) error {
	d.file = tokenizerFile
	err := modelfile.ReadJSON(fsys, tokenizerFile, d)
	if err == nil {
		err = d.readModel()
	}
	if errors.Is(err, modelfile.ErrInvalid) { // that package says better what is wrong
		_, refusal := tokenizer.Load(fsys, tokenizerFile)
		return cmp.Or(refusal, err)
	}
	return err
}

func (d *description) readModel() error {
	decode := func(field string, into any) error {
		if data := d.Model[field]; data != nil {
			if err := json.Unmarshal(data, into); err != nil {
				return modelfile.Invalidf(tokenizerFile, "its %s: %w", field, err)
			}
		}
		return nil
	}
	var entries [][0]any
	var vocabulary any = &d.vocabulary
	switch d.modelType = "WordPiece"; { // early files have no type
	case d.Model["vocab"] == nil:
		return modelfile.Invalidf(tokenizerFile, "it has no model with a vocab")
	case d.Model["vocab"][0] == '[':
		d.modelType, vocabulary = "Unigram", &entries
	case d.Model["merges"] != nil:
		d.modelType = "BPE"
	}
	err := cmp.Or(decode("type", &d.modelType), decode("unk_token", &d.unknown), decode("vocab", vocabulary))
	d.size = len(entries)
	d.setModel(object{"type": d.modelType})
	return err
}

func (d *description) readVocabulary(fsys fs.FS) error {
	d.file, d.modelType, d.vocabulary = vocabularyFile, "WordPiece", map[string]int32{}
	text, err := modelfile.ReadText(fsys, vocabularyFile)
	if !bytes.Contains(text, []byte("\n")) { // otherwise a lone CR may be in a token
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	var id int32
	for line := range strings.Lines(string(text)) {
		d.vocabulary[strings.TrimRightFunc(line, unicode.IsSpace)] = id
		id++
	}
	d.Model = map[string]json.RawMessage{}
	d.setModel(object{"type": d.modelType, "vocab": d.vocabulary})
	return err
}

func (d *description) setModel(fields object) {
	for name, value := range fields {
		d.Model[name], _ = json.Marshal(value) // which takes any string, number or vocabulary
	}
}

// isBert reports whether the file has the stages of BERT's tokenizer.
func (d *description) isBert() bool {
	return d.modelType == "WordPiece" && d.Normalizer["type"] == "BertNormalizer" && d.PreTokenizer["type"] == "BertPreTokenizer"
}

// lowercase makes the tokenizer start with that.
func (d *description) lowercase() {
	switch {
	case d.Normalizer == nil:
		d.Normalizer = object{"type": "Lowercase"}
	case d.Normalizer["type"] != "BertNormalizer":
		d.Normalizer = object{"type": "Sequence", "normalizers": []object{{"type": "Lowercase"}, d.Normalizer}}
	case d.Normalizer["lowercase"] == false:
		d.Normalizer["lowercase"], d.Normalizer["strip_accents"] = true, d.Normalizer["strip_accents"] == true
	}
}

// findStep returns a component if it has the type, or else such a step in its list, or else nil.
func findStep(component object, list, kind string) object {
	steps, _ := component[list].([]any)
	for _, step := range append(steps, component) {
		if step, ok := step.(object); ok && step["type"] == kind {
			return step
		}
	}
	return nil
}

// savedEnds returns the tokens that the file's post-processor puts before and after a text, if it has one for each.
func (d *description) savedEnds() (first, last string) {
	var saved struct {
		Single   []struct{ SpecialToken struct{ ID string } }
		CLS, SEP [1]string // each is followed by its id
	}
	if data, err := json.Marshal(d.PostProcessor); err != nil || json.Unmarshal(data, &saved) != nil {
		return "", ""
	}
	if len(saved.Single) == 3 {
		return saved.Single[0].SpecialToken.ID, saved.Single[2].SpecialToken.ID
	}
	return saved.CLS[0], saved.SEP[0]
}

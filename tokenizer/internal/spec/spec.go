// Package spec reads the components of a tokenizer.json, each a JSON object with a "type".
package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// Limits on a Sequence.
const (
	maxDepth = 16
	maxSteps = 1024
)

// ErrLacking marks an error as being about something that is not implemented. All others mean a damaged file.
var ErrLacking = errors.New("is not implemented")

// Lackingf says that something is not implemented.
func Lackingf(format string, args ...any) error {
	return fmt.Errorf("%s %w", fmt.Sprintf(format, args...), ErrLacking)
}

// A Component is one step of a tokenizer.
type Component struct {
	Type   string
	fields map[string]json.RawMessage
}

// untyped gives the components that early files saved without a type, each after a field that only it has.
var untyped = [][2]string{
	{"clean_text", "BertNormalizer"}, {"strip_left", "Strip"}, {"precompiled_charsmap", "Precompiled"}, {"prepend", "Prepend"},
	{"normalizers", "Sequence"}, {"pattern", "Replace"}, {"single", "TemplateProcessing"}, {"cls", "BertProcessing"},
	{"suffix", "BPEDecoder"}, {"prefix", "WordPiece"},
	{"merges", "BPE"}, {"max_input_chars_per_word", "WordPiece"}, {"unk_id", "Unigram"}, {"unk_token", "WordLevel"},
}

// Read reads one component.
func Read(data json.RawMessage) (Component, error) {
	var c Component
	if json.Unmarshal(data, &c.fields) != nil || c.fields == nil {
		return c, errors.New("want a JSON object")
	}
	if c.Has("type") {
		return c, json.Unmarshal(c.fields["type"], &c.Type)
	}
	i := slices.IndexFunc(untyped, func(row [2]string) bool { return c.fields[row[0]] != nil })
	if i < 0 {
		return c, errors.New(`it has no "type"`)
	}
	if c.Type = untyped[i][1]; c.Type == "BertProcessing" && c.Has("trim_offsets") {
		c.Type = "RobertaProcessing"
	}
	return c, nil
}

// Each visits the steps in data, which is null, a component, or a Sequence that has them in the field named list.
func Each(data json.RawMessage, list string, visit func(Component) error) error {
	count := 0
	var walk func(data json.RawMessage, depth int) error
	walk = func(data json.RawMessage, depth int) error {
		if count++; count > maxSteps || depth > maxDepth {
			return fmt.Errorf("it has more than %d steps, or Sequences more than %d deep", maxSteps, maxDepth)
		}
		c, err := Read(data)
		if err != nil {
			return err
		}
		if c.Type != "Sequence" {
			return c.Explain(visit(c))
		}
		var steps []json.RawMessage
		if err := c.Field(list, &steps); err != nil {
			return c.Explain(err)
		}
		for _, step := range steps {
			if err := walk(step, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	if isNull(data) {
		return nil
	}
	return walk(data, 0)
}

func isNull(data json.RawMessage) bool { return data == nil || string(data) == "null" }

// Explain puts the component's type before an error.
func (c Component) Explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", modelfile.Quote(c.Type), err)
}

// Unknown is the error for a type that is not implemented.
func (c Component) Unknown() error { return Lackingf("this type") }

// Has reports whether a field is there, and not null.
func (c Component) Has(field string) bool { return !isNull(c.fields[field]) }

// Field decodes a field that must be there.
func (c Component) Field(name string, into any) error {
	if !c.Has(name) {
		return fmt.Errorf("it has no %q", name)
	}
	return c.Optional(name, into)
}

// Optional decodes a field over the default that into holds.
func (c Component) Optional(name string, into any) error {
	if !c.Has(name) {
		return nil
	}
	if err := json.Unmarshal(c.fields[name], into); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return nil
}

// Char is a string of one character.
type Char rune

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Char) UnmarshalText(text []byte) error {
	r, size := utf8.DecodeRune(text)
	if size == 0 || size != len(text) {
		return fmt.Errorf("%s is not one character", modelfile.Quote(string(text)))
	}
	*c = Char(r)
	return nil
}

// Choice returns the index of a setting's value among those that it may have.
func Choice(setting, value string, choices ...string) (int, error) {
	if i := slices.Index(choices, value); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("%s is %s; want one of %s", setting, modelfile.Quote(value), strings.Join(choices, ", "))
}

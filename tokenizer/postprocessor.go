package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

const maxTemplate = 1024

// A postProcessor puts special tokens around the texts. Every kind in a file comes down to a pair of templates.
type postProcessor struct {
	single, pair template
	trims        []trim
	hasTemplates bool
}

type template []slot

// A slot is the tokens of text 0 or 1, or else one special token.
type slot struct{ text, id, typeID int32 }

const noText = -1

func (t template) specialCount() (count int) {
	for _, s := range t {
		if s.text == noText {
			count++
		}
	}
	return count
}

func (p *postProcessor) template(pair bool) template {
	if pair {
		return p.pair
	}
	return p.single
}

func readPostProcessor(data json.RawMessage) (postProcessor, error) {
	p := postProcessor{single: template{{text: 0}}, pair: template{{text: 0}, {text: 1, typeID: 1}}}
	err := spec.Each(data, "processors", p.add)
	return p, err
}

func (p *postProcessor) add(c spec.Component) error {
	read, ok := map[string]func(spec.Component) error{
		"BertProcessing": p.readBert, "RobertaProcessing": p.readRoberta, "TemplateProcessing": p.readTemplates, "ByteLevel": p.readTrim,
	}[c.Type]
	switch {
	case !ok:
		return c.Unknown()
	case c.Type == "ByteLevel":
	case p.hasTemplates:
		return spec.Lackingf("a second step that adds special tokens")
	default:
		p.hasTemplates = true
	}
	return read(c)
}

func (p *postProcessor) readTrim(c spec.Component) error {
	trims, keepsPrefix := true, true
	err := cmp.Or(c.Optional("trim_offsets", &trims), c.Optional("add_prefix_space", &keepsPrefix))
	if trims {
		p.trims = append(p.trims, trim{keepsPrefix})
	}
	return err
}

func readEnds(c spec.Component) (cls, sep slot, err error) {
	cls, sep = slot{text: noText, id: -1}, slot{text: noText, id: -1}
	err = cmp.Or(c.Field("cls", &[2]any{new(string), &cls.id}), c.Field("sep", &[2]any{new(string), &sep.id}))
	if err == nil && min(cls.id, sep.id) < 0 {
		err = errors.New(`"cls" and "sep" must each be a token and its id`)
	}
	return cls, sep, err
}

func (p *postProcessor) readBert(c spec.Component) error {
	cls, sep, err := readEnds(c)
	p.single = template{cls, {text: 0}, sep}
	p.pair = template{cls, {text: 0}, sep, {text: 1, typeID: 1}, {noText, sep.id, 1}}
	return err
}

func (p *postProcessor) readRoberta(c spec.Component) error {
	cls, sep, err := readEnds(c)
	p.single = template{cls, {text: 0}, sep}
	p.pair = template{cls, {text: 0}, sep, sep, {text: 1}, sep}
	return cmp.Or(err, p.readTrim(c))
}

type savedSlot struct {
	ID     string
	TypeID int32 `json:"type_id"`
}

func (p *postProcessor) readTemplates(c spec.Component) (err error) {
	var special map[string]struct{ IDs []int32 }
	if err := c.Optional("special_tokens", &special); err != nil {
		return err
	}
	if p.single, err = readTemplate(c, "single", special, "A"); err == nil {
		p.pair, err = readTemplate(c, "pair", special, "A", "B")
	}
	return err
}

func readTemplate(c spec.Component, name string, special map[string]struct{ IDs []int32 }, texts ...string) (t template, err error) {
	var saved []struct{ Sequence, SpecialToken *savedSlot }
	if err := c.Field(name, &saved); err != nil {
		return nil, err
	}
	for _, s := range saved {
		switch {
		case s.Sequence != nil:
			text, err := spec.Choice("a Sequence of "+name, s.Sequence.ID, texts...)
			if err != nil {
				return nil, err
			}
			t = append(t, slot{text: int32(text), typeID: s.Sequence.TypeID})
		case s.SpecialToken != nil:
			token, ok := special[s.SpecialToken.ID]
			if !ok {
				return nil, fmt.Errorf("special_tokens lacks %s", modelfile.Quote(s.SpecialToken.ID))
			}
			for _, id := range token.IDs {
				if id < 0 {
					return nil, fmt.Errorf("a special token has the id %d", id)
				}
				t = append(t, slot{noText, id, s.SpecialToken.TypeID})
			}
		default:
			return nil, fmt.Errorf("a part of %q is neither a Sequence nor a SpecialToken", name)
		}
		if len(t) > maxTemplate {
			return nil, fmt.Errorf("%q has more than %d parts", name, maxTemplate)
		}
	}
	return t, nil
}

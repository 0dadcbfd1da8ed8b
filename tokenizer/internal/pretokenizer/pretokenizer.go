// Package pretokenizer is the "pre_tokenizer" of a tokenizer.json, which cuts a text into words.
package pretokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/opkit/opkit/tokenizer/internal/aligned"
	"github.com/opkit/opkit/tokenizer/internal/chars"
	"github.com/opkit/opkit/tokenizer/internal/pattern"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

// maxRewrites bounds the steps that can make a text longer.
const maxRewrites = 3

// A Sink takes words, none of them empty.
type Sink = func(word aligned.Text)

// A step returns a Sink that passes its results to the next.
type step = func(next Sink) Sink

// A PreTokenizer cuts text into words. The zero value takes it as one word.
type PreTokenizer struct {
	steps    []step
	rewrites int
	// LooksFar is set if the end of a text might change words far before it.
	LooksFar bool
}

// Read reads a pre-tokenizer, which may be null.
func Read(data json.RawMessage) (p PreTokenizer, err error) {
	err = spec.Each(data, "pretokenizers", p.add)
	return p, err
}

// Into returns a Sink that cuts up each text, and gives the words to sink. It is for one goroutine.
func (p *PreTokenizer) Into(sink Sink) Sink {
	for i := range p.steps {
		sink = p.steps[len(p.steps)-1-i](sink)
	}
	return sink
}

func (p *PreTokenizer) then(steps ...step) { p.steps = append(p.steps, steps...) }

func (p *PreTokenizer) add(c spec.Component) (err error) {
	spaces, punctuation := pattern.Chars(unicode.IsSpace), pattern.Chars(chars.Punctuation.Has)
	switch c.Type {
	case "BertPreTokenizer":
		p.then(split(spaces, removed, false), split(punctuation, isolated, false))
	case "WhitespaceSplit":
		p.then(split(spaces, removed, false))
	case "Whitespace":
		p.then(split(spaces, removed, false), split(pattern.Chars(chars.Word.Has), contiguous, false))
	case "Punctuation":
		var b behavior
		b, err = readBehavior(c)
		p.then(split(punctuation, b, false))
	case "Digits":
		individual, b := false, contiguous
		if err = c.Optional("individual_digits", &individual); individual {
			b = isolated
		}
		p.then(split(pattern.Chars(chars.Numeric.Has), b, false))
	case "CharDelimiterSplit":
		var delimiter spec.Char
		err = c.Field("delimiter", &delimiter)
		p.then(split(pattern.Literal(string(rune(delimiter))), removed, false))
	case "Split":
		err = p.addSplit(c)
	case "ByteLevel":
		err = p.addByteLevel(c)
	case "Metaspace":
		err = p.addMetaspace(c)
	default:
		return c.Unknown()
	}
	if p.rewrites > maxRewrites {
		return fmt.Errorf("there are more than %d ByteLevel and Metaspace steps", maxRewrites)
	}
	return err
}

func (p *PreTokenizer) addSplit(c spec.Component) error {
	var invert bool
	found, badPattern := pattern.Read(c)
	b, badBehavior := readBehavior(c)
	err := cmp.Or(badPattern, badBehavior, c.Optional("invert", &invert))
	p.then(split(found.Find, b, invert))
	p.LooksFar = p.LooksFar || !found.OnlySpace
	return err
}

func rewrite(change func(aligned.Text) aligned.Text) step {
	return func(next Sink) Sink {
		return func(text aligned.Text) { next(change(text)) }
	}
}

func (p *PreTokenizer) addByteLevel(c spec.Component) error {
	prefix, cut := false, true
	err := cmp.Or(c.Field("add_prefix_space", &prefix), c.Optional("use_regex", &cut))
	if prefix {
		p.then(rewrite(func(text aligned.Text) aligned.Text {
			if text.S[0] == ' ' {
				return text
			}
			return text.Prepend(" ")
		}))
	}
	if cut {
		p.then(split(pattern.GPT2, isolated, false))
	}
	p.then(rewrite(aligned.Text.Glyphs))
	p.rewrites++
	return err
}

func (p *PreTokenizer) addMetaspace(c spec.Component) error {
	m, err := c.Metaspace()
	mark := string(m.Replacement)
	p.then(rewrite(func(text aligned.Text) aligned.Text {
		text = text.Map(func(r rune) rune {
			if r == ' ' {
				return m.Replacement
			}
			return r
		})
		if !strings.HasPrefix(text.S, mark) && (m.Scheme == "always" || m.Scheme == "first" && text.AtStart()) {
			return text.Prepend(mark)
		}
		return text
	}))
	if m.Split {
		p.then(split(pattern.Literal(mark), mergedWithNext, false))
	}
	p.rewrites++
	return err
}

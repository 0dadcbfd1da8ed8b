// Package decoder is the "decoder" of a tokenizer.json, which joins tokens into text.
package decoder

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/tokenizer/internal/pattern"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

// maxGrowth is how many times as long the steps together may make a text.
const maxGrowth = 1024

// A Decoder joins tokens.
type Decoder struct {
	steps     []step
	separator string
	growth    float64
}

// A step may overwrite the tokens that it is given.
type step = func(tokens []string) []string

// Read reads a decoder. A null one puts spaces between the tokens.
func Read(data json.RawMessage) (Decoder, error) {
	if data == nil || string(data) == "null" {
		return Decoder{separator: " "}, nil
	}
	d := Decoder{growth: 1}
	err := spec.Each(data, "decoders", d.add)
	return d, err
}

// Join returns the text of tokens, which it may overwrite.
func (d *Decoder) Join(tokens []string) string {
	for _, step := range d.steps {
		tokens = step(tokens)
	}
	return strings.Join(tokens, d.separator)
}

func (d *Decoder) add(c spec.Component) (err error) {
	var next step
	switch c.Type {
	case "ByteLevel":
		next = byteLevel
	case "ByteFallback":
		next = byteFallback
	case "Fuse":
		next = func(tokens []string) []string { return []string{strings.Join(tokens, "")} }
	case "WordPiece":
		next, err = readWordPiece(c)
	case "Metaspace":
		next, err = readMetaspace(c)
	case "BPEDecoder":
		next, err = readSuffix(c)
	case "Strip":
		next, err = readStrip(c)
	case "Replace":
		next, err = d.readReplace(c)
	case "CTC":
		next, err = readCTC(c)
	default:
		return c.Unknown()
	}
	d.steps = append(d.steps, next)
	return err
}

func each(change func(token string, first, last bool) string) step {
	return func(tokens []string) []string {
		for i, token := range tokens {
			tokens[i] = change(token, i == 0, i == len(tokens)-1)
		}
		return tokens
	}
}

// cleanUps are made one after another, in this order.
var cleanUps = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
	{" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

func cleanUp(token string) string {
	for _, pair := range cleanUps {
		token = strings.ReplaceAll(token, pair[0], pair[1])
	}
	return token
}

func readWordPiece(c spec.Component) (step, error) {
	prefix, clean := "##", true
	err := cmp.Or(c.Optional("prefix", &prefix), c.Optional("cleanup", &clean))
	return each(func(token string, first, _ bool) string {
		if rest, continues := strings.CutPrefix(token, prefix); !first && continues {
			token = rest
		} else if !first {
			token = " " + token
		}
		if clean {
			return cleanUp(token)
		}
		return token
	}), err
}

func readMetaspace(c spec.Component) (step, error) {
	m, err := c.Metaspace()
	mark := string(m.Replacement)
	return each(func(token string, first, _ bool) string {
		if first && m.Scheme != "never" {
			return strings.ReplaceAll(token, mark, "")
		}
		return strings.ReplaceAll(token, mark, " ")
	}), err
}

func readSuffix(c spec.Component) (step, error) {
	var suffix string
	err := c.Field("suffix", &suffix)
	if err == nil && suffix == "" {
		err = spec.Lackingf("an empty suffix")
	}
	return each(func(token string, _, last bool) string {
		if last {
			return strings.ReplaceAll(token, suffix, "")
		}
		return strings.ReplaceAll(token, suffix, " ")
	}), err
}

func readStrip(c spec.Component) (step, error) {
	var content spec.Char
	var start, stop int
	err := cmp.Or(c.Field("content", &content), c.Field("start", &start), c.Field("stop", &stop))
	char := string(rune(content))
	return each(func(token string, _, _ bool) string {
		for i := 0; i < start && strings.HasPrefix(token, char); i++ {
			token = token[len(char):]
		}
		for i := 0; i < stop && strings.HasSuffix(token, char); i++ {
			token = token[:len(token)-len(char)]
		}
		return token
	}), err
}

func (d *Decoder) readReplace(c spec.Component) (step, error) {
	var content string
	p, err := pattern.Read(c)
	if err := cmp.Or(err, c.Field("content", &content)); err != nil {
		return nil, err
	}
	growth := float64(len(content) + 1)
	if p.Shortest > 0 {
		growth = max(1, float64(len(content))/float64(p.Shortest))
	}
	if d.growth *= growth; d.growth > maxGrowth {
		return nil, fmt.Errorf("it can make a text more than %d times as long", maxGrowth)
	}
	return each(func(token string, _, _ bool) string {
		if token == "" {
			return ""
		}
		var b strings.Builder
		done := 0
		p.Find(token, func(start, end int) {
			b.WriteString(token[done:start])
			b.WriteString(content)
			done = end
		})
		return b.String() + token[done:]
	}), nil
}

func readCTC(c spec.Component) (step, error) {
	var pad, delimiter string
	var clean bool
	err := cmp.Or(c.Field("pad_token", &pad), c.Field("word_delimiter_token", &delimiter), c.Field("cleanup", &clean))
	if err == nil && delimiter == "" {
		err = spec.Lackingf("an empty word_delimiter_token")
	}
	spell := each(func(token string, _, _ bool) string {
		if token = strings.ReplaceAll(token, pad, ""); clean {
			return strings.ReplaceAll(cleanUp(token), delimiter, " ")
		}
		return token
	})
	return func(tokens []string) []string {
		return slices.DeleteFunc(spell(slices.Compact(tokens)), func(token string) bool { return token == "" })
	}, err
}

// Package normalizer is the "normalizer" of a tokenizer.json.
package normalizer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer/internal/aligned"
	"github.com/opkit/opkit/tokenizer/internal/chars"
	"github.com/opkit/opkit/tokenizer/internal/pattern"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

// Limits on how much longer a text may become. No step of Unicode's makes it more than 11 times as long.
const (
	maxGrowth  = 32
	maxContent = 256
)

// A Normalizer rewrites text. The zero value leaves it as it is.
type Normalizer struct {
	steps []step
	// LooksFar is set if the end of a text might change how words far before it are rewritten.
	LooksFar bool
}

type step = func(aligned.Text) aligned.Text

// Read reads a normalizer, which may be null.
func Read(data json.RawMessage) (n Normalizer, err error) {
	err = spec.Each(data, "normalizers", n.add)
	return n, err
}

// Apply normalises a text.
func (n *Normalizer) Apply(ctx context.Context, text aligned.Text) (aligned.Text, error) {
	limit := maxGrowth * (int64(len(text.S)) + maxContent)
	for _, step := range n.steps {
		if text = step(text); int64(len(text.S)) > limit {
			return text, fmt.Errorf("%w: its normalizer makes a text more than %d times as long", modelfile.ErrInvalid, maxGrowth)
		}
		if err := ctx.Err(); err != nil {
			return text, err
		}
	}
	return text, nil
}

var plainSteps = map[string]step{
	"NFC": nfc.apply, "NFD": nfd.apply, "NFKC": nfkc.apply, "NFKD": nfkd.apply,
	"Lowercase": lowercase, "StripAccents": dropping(chars.Mark), "Nmt": mapping(nmt), "ByteLevel": aligned.Text.Glyphs,
}

func (n *Normalizer) add(c spec.Component) (err error) {
	next, ok := plainSteps[c.Type]
	switch c.Type {
	case "BertNormalizer":
		return n.addBert(c)
	case "Strip":
		next, err = readStrip(c)
	case "Prepend":
		var prefix string
		err = c.Field("prepend", &prefix)
		next = func(text aligned.Text) aligned.Text { return text.Prepend(prefix) }
	case "Replace":
		next, err = n.readReplace(c)
	case "Precompiled":
		next, err = readPrecompiled(c)
	default:
		if !ok {
			return c.Unknown()
		}
	}
	n.steps = append(n.steps, next)
	return err
}

func mapping(change func(rune) rune) step {
	return func(text aligned.Text) aligned.Text { return text.Map(change) }
}

func dropping(class *chars.Class) step {
	return mapping(func(r rune) rune {
		if class.Has(r) {
			return aligned.Dropped
		}
		return r
	})
}

// lowercase ignores context, so a final sigma is not special.
func lowercase(text aligned.Text) aligned.Text {
	w := text.Rewrite()
	for i, r := range text.S {
		if lower := chars.ToLower(r); lower != r {
			w.KeepUntil(i)
			if w.Replace(lower); r == 'İ' {
				w.Insert('\u0307')
			}
		}
	}
	return w.Finish()
}

func nmt(r rune) rune {
	switch r {
	case '\t', '\n', '\f', '\r', 0x1680, 0x200B, 0x200C, 0x200D, 0x200E, 0x200F, 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD:
		return ' '
	}
	if 0 < r && r < ' ' || r == 0x7F || r == 0x8F || r == 0x9F {
		return aligned.Dropped
	}
	return r
}

func readStrip(c spec.Component) (step, error) {
	var left, right bool
	err := cmp.Or(c.Field("strip_left", &left), c.Field("strip_right", &right))
	return func(text aligned.Text) aligned.Text {
		start, end := 0, len(text.S)
		if right {
			end = len(strings.TrimRightFunc(text.S, unicode.IsSpace))
		}
		if left {
			start = end - len(strings.TrimLeftFunc(text.S[:end], unicode.IsSpace))
		}
		if end-start == len(text.S) {
			return text
		}
		w := text.Rewrite()
		w.SkipUntil(start)
		w.KeepUntil(end)
		return w.Text()
	}, err
}

func (n *Normalizer) readReplace(c spec.Component) (step, error) {
	var content string
	p, err := pattern.Read(c)
	if err := cmp.Or(err, c.Field("content", &content)); err != nil {
		return nil, err
	}
	if len(content) > maxContent {
		return nil, fmt.Errorf("its content has more than %d bytes", maxContent)
	}
	n.LooksFar = n.LooksFar || !p.OnlySpace
	return func(text aligned.Text) aligned.Text {
		if text.S == "" {
			return text
		}
		w := text.Rewrite()
		p.Find(text.S, func(start, end int) {
			w.KeepUntil(start)
			w.SkipUntil(end)
			for _, r := range content {
				w.Insert(r)
			}
		})
		return w.Finish()
	}, nil
}

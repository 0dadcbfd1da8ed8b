package normalizer

import (
	"cmp"
	"unicode"

	"github.com/opkit/opkit/tokenizer/internal/aligned"
	"github.com/opkit/opkit/tokenizer/internal/chars"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

func (n *Normalizer) addBert(c spec.Component) error {
	clean, ideographs, lower := true, true, true
	err := cmp.Or(c.Optional("clean_text", &clean), c.Optional("handle_chinese_chars", &ideographs), c.Optional("lowercase", &lower))
	strip := lower
	err = cmp.Or(err, c.Optional("strip_accents", &strip))
	if clean {
		n.steps = append(n.steps, mapping(cleaned))
	}
	if ideographs {
		n.steps = append(n.steps, spaceIdeographs)
	}
	if strip {
		n.steps = append(n.steps, nfd.apply, dropping(chars.BertAccent))
	}
	if lower {
		n.steps = append(n.steps, lowercase)
	}
	return err
}

func cleaned(r rune) rune {
	switch {
	case ' ' <= r && r <= '~':
	case chars.BertNoise.Has(r):
		return aligned.Dropped
	case unicode.IsSpace(r):
		return ' '
	}
	return r
}

func spaceIdeographs(text aligned.Text) aligned.Text {
	w := text.Rewrite()
	for i, r := range text.S {
		if chars.IsIdeograph(r) {
			w.KeepUntil(i)
			w.Replace(' ')
			w.Insert(r)
			w.Insert(' ')
		}
	}
	return w.Finish()
}

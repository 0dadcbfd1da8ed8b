// Package aligned rewrites a text, and remembers where in the original each byte came from.
package aligned

import (
	"unicode/utf8"

	"github.com/opkit/opkit/tokenizer/internal/chars"
)

type span struct{ start, end int32 }

// A Text is valid UTF-8 that was made from a part of an original.
type Text struct {
	S      string
	spans  []span // for each byte, the character that it came from; nil while S is as in the original
	origin int32
}

// New starts from an original, of less than 2 GiB. Each byte that is not UTF-8 becomes U+FFFD.
func New(original string) Text {
	if utf8.ValidString(original) {
		return Text{S: original}
	}
	w := Text{S: original}.Rewrite()
	for i, r := range original {
		_, size := utf8.DecodeRuneInString(original[i:])
		w.write(r, span{int32(i), int32(i + size)})
	}
	return w.Text()
}

func (t Text) spanAt(i int) span {
	if t.spans != nil {
		return t.spans[i]
	}
	end := i + 1
	for !utf8.RuneStart(t.S[i]) {
		i--
	}
	for end < len(t.S) && !utf8.RuneStart(t.S[end]) {
		end++
	}
	return span{t.origin + int32(i), t.origin + int32(end)}
}

// Original returns where S[start:end], which is not empty, came from.
func (t Text) Original(start, end int) (from, to int32) {
	return t.spanAt(start).start, t.spanAt(end - 1).end
}

// AtStart reports whether t was cut from the very start of the original.
func (t Text) AtStart() bool { return t.origin == 0 }

// Slice returns S[start:end], which is whole characters and not empty.
func (t Text) Slice(start, end int) Text {
	if t.spans == nil {
		return Text{S: t.S[start:end], origin: t.origin + int32(start)}
	}
	return Text{t.S[start:end], t.spans[start:end], t.spans[start].start}
}

// Prepend counts prefix as a part of the first character. An empty text stays so.
func (t Text) Prepend(prefix string) Text {
	if t.S == "" {
		return t
	}
	w := t.Rewrite()
	for _, r := range prefix {
		w.write(r, t.spanAt(0))
	}
	w.KeepUntil(len(t.S))
	return w.Text()
}

// Dropped is what a function given to Map returns to remove a character.
const Dropped = -1

// Map changes each character by itself.
func (t Text) Map(change func(rune) rune) Text {
	w := t.Rewrite()
	for i, r := range t.S {
		switch changed := change(r); changed {
		case r:
		case Dropped:
			w.KeepUntil(i)
			w.Skip(1)
		default:
			w.KeepUntil(i)
			w.Replace(changed)
		}
	}
	return w.Finish()
}

// Glyphs spells each byte as byte-level vocabularies do.
func (t Text) Glyphs() Text {
	w := t.Rewrite()
	for i := range len(t.S) {
		if glyph := chars.Glyph(t.S[i]); glyph >= utf8.RuneSelf {
			w.KeepUntil(i)
			w.write(glyph, t.spanAt(i))
			w.at++
		}
	}
	return w.Finish()
}

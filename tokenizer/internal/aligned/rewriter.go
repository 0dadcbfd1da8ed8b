package aligned

import (
	"strings"
	"unicode/utf8"
)

// A Rewriter reads a Text from left to right, and writes another.
type Rewriter struct {
	from  Text
	at    int
	bytes strings.Builder
	spans []span
}

// Rewrite returns a Rewriter at the start of t.
func (t Text) Rewrite() Rewriter { return Rewriter{from: t} }

// reserve is put off until the first write, since most steps change nothing in most texts.
func (w *Rewriter) reserve() {
	if w.spans == nil {
		size := len(w.from.S) + len(w.from.S)/4 + 3
		w.bytes.Grow(size)
		w.spans = make([]span, 0, size)
	}
}

func (w *Rewriter) write(r rune, from span) {
	w.reserve()
	w.bytes.WriteRune(r)
	for len(w.spans) < w.bytes.Len() {
		w.spans = append(w.spans, from)
	}
}

// KeepUntil copies what comes before the byte at end.
func (w *Rewriter) KeepUntil(end int) {
	w.reserve()
	w.bytes.WriteString(w.from.S[w.at:end])
	if w.from.spans != nil {
		w.spans = append(w.spans, w.from.spans[w.at:end]...)
	} else {
		for i := w.at; i < end; i++ {
			w.spans = append(w.spans, w.from.spanAt(i))
		}
	}
	w.at = end
}

// SkipUntil drops what comes before the byte at end.
func (w *Rewriter) SkipUntil(end int) { w.at = end }

// Skip drops count characters.
func (w *Rewriter) Skip(count int) {
	for range count {
		_, size := utf8.DecodeRuneInString(w.from.S[w.at:])
		w.at += size
	}
}

// Replace writes r in the place of the next character.
func (w *Rewriter) Replace(r rune) {
	w.write(r, w.from.spanAt(w.at))
	w.Skip(1)
}

// Insert writes r as a part of the character that was read last.
func (w *Rewriter) Insert(r rune) {
	if w.at == 0 {
		w.write(r, span{w.from.origin, w.from.origin})
	} else {
		w.write(r, w.from.spanAt(w.at-1))
	}
}

// Text returns what has been written.
func (w *Rewriter) Text() Text { return Text{w.bytes.String(), w.spans, w.from.origin} }

// Finish is Text after keeping all that is left.
func (w *Rewriter) Finish() Text {
	if w.at == 0 && w.bytes.Len() == 0 {
		return w.from
	}
	w.KeepUntil(len(w.from.S))
	return w.Text()
}

// An Edit is a character of a new text, and how many characters of the old one it takes the place of.
type Edit struct {
	Rune     rune
	Replaces int32
}

// Apply returns the text that the edits spell. They replace no more characters than t has.
func (t Text) Apply(edits []Edit) Text {
	w := t.Rewrite()
	for _, edit := range edits {
		if edit.Replaces == 0 {
			w.Insert(edit.Rune)
		} else {
			w.Replace(edit.Rune)
			w.Skip(int(edit.Replaces) - 1)
		}
	}
	return w.Text()
}

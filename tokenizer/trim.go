package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// A trim is a post-processor's trim_offsets, which takes the spaces at a token's ends out of its span.
type trim struct {
	// keepsPrefix is add_prefix_space: one space before the first token is taken not to be in the text.
	keepsPrefix bool
}

func countSpaces(spelling string) (leading, trailing int32) {
	isSpace := func(r rune) bool { return r == 'Ġ' || unicode.IsSpace(r) }
	start, end := len(spelling)-len(strings.TrimLeftFunc(spelling, isSpace)), len(strings.TrimRightFunc(spelling, isSpace))
	return int32(utf8.RuneCountInString(spelling[:start])), int32(utf8.RuneCountInString(spelling[end:]))
}

// apply moves the ends of span by characters of text, as the reference does for Python.
func (tr trim) apply(span Span, t token, text string, first bool) Span {
	if tr.keepsPrefix && t.leading == 1 && (first || span.Start == 0) {
		t.leading = 0
	}
	for ; t.leading > 0 && span.Start < span.End; t.leading-- {
		_, size := utf8.DecodeRuneInString(text[span.Start:span.End])
		span.Start += size
	}
	end := span.End
	for ; t.trailing > 0; t.trailing-- {
		if end == 0 {
			return span
		}
		_, size := utf8.DecodeLastRuneInString(text[:end])
		end -= size
	}
	return Span{span.Start, max(span.Start, end)}
}

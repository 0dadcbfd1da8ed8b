// Package printable makes text from a plugin or a file safe to show on a terminal.
package printable

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s on one line, with control characters and invalid UTF-8 written as Go escapes.
// Text beyond limit bytes is replaced by "...".
func Line(s string, limit int) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		piece := s[:size]
		if invalid := r == utf8.RuneError && size == 1; invalid || (r != '\t' && !unicode.IsGraphic(r)) {
			piece = strings.Trim(strconv.QuoteToASCII(piece), `"`)
		}
		if b.Len()+len(piece) > limit {
			return b.String() + "..."
		}
		b.WriteString(piece)
		s = s[size:]
	}
	return b.String()
}

// Lines is Line for text that keeps its line breaks, up to the given number of lines.
func Lines(s string, most, limit int) string {
	lines := strings.SplitN(s, "\n", most)
	for i := range lines {
		lines[i] = Line(lines[i], limit)
	}
	return strings.Join(lines, "\n")
}

// Package printable makes text from a plugin or a file safe to show on a terminal.
package printable

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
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

// Text is Lines with no limits.
func Text(s string) string { return Lines(s, -1, math.MaxInt) }

// JSON escapes what encoding/json lets through, such as DEL, C1 controls and changes
// of direction. The document, which must be compact, keeps its meaning.
func JSON(document []byte) []byte {
	escaped := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if r == '\n' || unicode.IsGraphic(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// ShellWord makes text one word for a POSIX shell.
func ShellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

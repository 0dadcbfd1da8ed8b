package decoder

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/opkit/opkit/tokenizer/internal/chars"
)

// byteLevel turns glyphs into bytes. A token with any other character in it is taken as it is.
func byteLevel(tokens []string) []string {
	var text []byte
	for _, token := range tokens {
		start := len(text)
		for _, r := range token {
			b, ok := chars.GlyphByte(r)
			if !ok {
				text = append(text[:start], token...)
				break
			}
			text = append(text, b)
		}
	}
	if !utf8.Valid(text) { // unlike bytes.ToValidUTF8, this gives one U+FFFD for each broken character
		text, _ = unicode.UTF8.NewDecoder().Bytes(text)
	}
	return []string{string(text)}
}

// byteFallback joins each run of tokens such as <0x0A>. If that is not UTF-8, each of them gives U+FFFD.
func byteFallback(tokens []string) (joined []string) {
	var run []byte
	flush := func() {
		if !utf8.Valid(run) {
			for range run {
				joined = append(joined, "\uFFFD")
			}
		} else if len(run) > 0 {
			joined = append(joined, string(run))
		}
		run = run[:0]
	}
	for _, token := range tokens {
		if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && token[5] == '>' {
			if b, err := strconv.ParseUint(token[3:5], 16, 8); err == nil {
				run = append(run, byte(b))
				continue
			}
		}
		flush()
		joined = append(joined, token)
	}
	flush()
	return joined
}

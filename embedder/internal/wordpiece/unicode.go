package wordpiece

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// The reference takes categories from Unicode 8, decompositions from Unicode 9
// and case from Unicode 17. Go's tables are of another edition, so the functions
// here make up the difference.

func inUnicode8(r rune) bool { return unicode.Is(rangetable.Assigned("8.0.0"), r) }
func inUnicode9(r rune) bool { return unicode.Is(rangetable.Assigned("9.0.0"), r) }

// isNoise picks what cleaning removes. Bytes that are not UTF-8 count.
func isNoise(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && inUnicode8(r)
}

func isPunctuation(r rune) bool {
	switch {
	case r < utf8.RuneSelf:
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	case r == 0x166D, r == 0x111C9:
		return true
	}
	return unicode.IsPunct(r) && inUnicode8(r)
}

func isAccent(r rune) bool {
	switch r {
	case 0x1734, 0x1171E:
		return true
	case 0x1885, 0x1886, 0xA9BD, 0x111C9:
		return false
	}
	return unicode.Is(unicode.Mn, r) && inUnicode8(r)
}

// isIdeograph picks the characters that are words by themselves. The gap before
// U+2B920 is the reference's.
func isIdeograph(r rune) bool {
	within := func(first, last rune) bool { return first <= r && r <= last }
	return r >= 0x3400 && (r <= 0x4DBF || within(0x4E00, 0x9FFF) || within(0xF900, 0xFAFF) ||
		within(0x20000, 0x2A6DF) || within(0x2A700, 0x2B81F) || within(0x2B920, 0x2CEAF) || within(0x2F800, 0x2FA1F))
}

func toLower(r rune) rune {
	switch {
	case r == 0xA7CB:
		return 0x264
	case r == 0xA7DC:
		return 0x19B
	case r == 0x1C89, r == 0xA7CC, r == 0xA7CE, r == 0xA7D2, r == 0xA7D4, r == 0xA7DA:
		return r + 1
	case 0x10D50 <= r && r <= 0x10D65:
		return r + 0x20
	case 0x16EA0 <= r && r <= 0x16EB8:
		return r + 0x1B
	}
	return unicode.ToLower(r)
}

// lowercase ignores context, so a final sigma is not special.
func lowercase(text string) string {
	return strings.Map(toLower, strings.ReplaceAll(text, "\u0130", "i\u0307"))
}

func stripAccents(text string) string {
	var decomposed []byte
	start := 0
	for i, r := range text {
		if r >= utf8.RuneSelf && !inUnicode9(r) {
			decomposed = append(decomposed, norm.NFD.String(text[start:i])...)
			decomposed, start = utf8.AppendRune(decomposed, r), i+utf8.RuneLen(r)
		}
	}
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && isAccent(r) {
			return -1
		}
		return r
	}, string(decomposed)+norm.NFD.String(text[start:]))
}

// runeStart returns the start of the character that text[i] is a part of.
func runeStart(text string, i int) int {
	for start := i; start < len(text) && start >= max(0, i-utf8.UTFMax+1); start-- {
		if utf8.RuneStart(text[start]) {
			return start
		}
	}
	return i
}

// nextBoundary returns a place near text[size] where the two sides can be normalised
// apart: not among marks, which are sorted, unless their run is absurdly long.
func nextBoundary(text string, size int) int {
	const longestRun = 1024
	if len(text) <= size {
		return len(text)
	}
	start := runeStart(text, size)
	for i, r := range text[start:] {
		if start+i > 0 && (i > longestRun || !isNoise(r) && norm.NFD.PropertiesString(text[start+i:]).LeadCCC() == 0) {
			return start + i
		}
	}
	return len(text)
}

// normalizer is the BertNormalizer of tokenizer.json.
type normalizer struct {
	Type         string
	Clean        bool  `json:"clean_text"`
	Ideographs   bool  `json:"handle_chinese_chars"`
	StripAccents *bool `json:"strip_accents"` // follows Lowercase if nil
	Lowercase    bool
}

func (n *normalizer) apply(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		switch {
		case n.Clean && isNoise(r):
		case n.Clean && unicode.IsSpace(r):
			b.WriteByte(' ')
		case n.Ideographs && isIdeograph(r):
			b.WriteByte(' ')
			b.WriteRune(r)
			b.WriteByte(' ')
		default:
			b.WriteRune(r)
		}
	}
	text = b.String()
	if n.StripAccents == nil && n.Lowercase || n.StripAccents != nil && *n.StripAccents {
		text = stripAccents(text)
	}
	if n.Lowercase {
		text = lowercase(text)
	}
	return text
}

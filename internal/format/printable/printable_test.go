package printable

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"naïve \"張量\"\tok":      "naïve \"張量\"\tok",
		"\x1b[2Ja\r\n":          `\x1b[2Ja\r\n`,
		"\xff\u202e":            `\xff\u202e`,
		"0123456789012345678張量": "0123456789012345678...",
	} {
		if got := Line(in, 20); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzEscapes(f *testing.F) {
	f.Add("a\x1b[2J\r\n\u009b\xff\u202e\x7f\U000e0001é")
	f.Fuzz(func(t *testing.T, text string) {
		unsafe := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) }
		if plain := Text(text); !utf8.ValidString(plain) || strings.ContainsFunc(plain, unsafe) || Text(plain) != plain {
			t.Errorf("%q became %q", text, plain)
		}
		document, _ := json.Marshal(text)
		var back string
		if escaped := JSON(document); json.Unmarshal(escaped, &back) != nil || back != string([]rune(text)) || bytes.ContainsFunc(escaped, unsafe) {
			t.Errorf("%q became %q", document, escaped)
		}
	})
}

package printable

import "testing"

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

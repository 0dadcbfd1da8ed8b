package wire

import (
	"strings"

	"github.com/opkit/opkit/internal/format/printable"
)

const (
	maxLine       = 2000
	maxStackLines = 100
)

// Plain makes a plugin's text safe to show, on one line of bounded length.
func Plain(text string) string { return printable.Line(text, maxLine) }

func plainStack(stack string) string {
	lines := strings.SplitN(stack, "\n", maxStackLines+1)
	return strings.Join(each(lines[:min(len(lines), maxStackLines)], Plain), "\n")
}

// validText makes text fit for a string field, which takes only UTF-8.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// shortText is validText for text that may be of any length.
func shortText(text string) string {
	const limit = 16 << 10
	return validText(text[:min(len(text), limit)])
}

// Package pattern finds what Split and Replace look for.
package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

// A Finder calls found for each match in a text, in order.
type Finder func(text string, found func(start, end int))

// A Pattern is the "pattern" of a component.
type Pattern struct {
	Find Finder
	// Shortest is a length in bytes that no match falls below.
	Shortest int
	// OnlySpace is set if it is known to match nothing but white space, whatever is around that.
	OnlySpace bool
}

var spaceRun = regexp.MustCompile(`^( |\\s)(\+|\{[1-9],\})?$`)

// Read reads a component's pattern.
func Read(c spec.Component) (Pattern, error) {
	var p struct{ String, Regex *string }
	switch err := c.Field("pattern", &p); {
	case err != nil:
		return Pattern{}, err
	case p.String != nil && *p.String != "":
		return Pattern{Literal(*p.String), len(*p.String), *p.String == " "}, nil
	case p.String != nil:
		p.Regex = p.String
	case p.Regex == nil:
		return Pattern{}, errors.New(`its pattern has neither "String" nor "Regex"`)
	}
	find, err := compile(*p.Regex)
	if err != nil {
		return Pattern{}, fmt.Errorf("the regular expression %s: %w", modelfile.Quote(*p.Regex), err)
	}
	return Pattern{Find: find, OnlySpace: spaceRun.MatchString(*p.Regex)}, nil
}

// Literal finds a string that is not empty.
func Literal(s string) Finder {
	return func(text string, found func(start, end int)) {
		for at := 0; ; {
			i := strings.Index(text[at:], s)
			if i < 0 {
				return
			}
			at += i + len(s)
			found(at-len(s), at)
		}
	}
}

// Chars finds single characters.
func Chars(matches func(rune) bool) Finder {
	return func(text string, found func(start, end int)) {
		for i, r := range text {
			if matches(r) {
				found(i, i+utf8.RuneLen(r))
			}
		}
	}
}

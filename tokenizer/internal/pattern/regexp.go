package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tokenizer/internal/spec"
)

const maxExpression = 8192

// compile takes an expression in the syntax of Oniguruma, the reference's engine.
func compile(expression string) (Finder, error) {
	if find, ok := spelledOut[expression]; ok {
		return find, nil
	}
	return compileWithRegexp(expression)
}

func compileWithRegexp(expression string) (Finder, error) {
	if len(expression) > maxExpression {
		return nil, fmt.Errorf("it has more than %d bytes", maxExpression)
	}
	t := translator{rest: expression}
	if err := t.translate(); err != nil {
		return nil, err
	}
	re, err := regexp.Compile(t.out.String())
	if problem, ok := errors.AsType[*syntax.Error](err); ok { // whose text would quote the translation
		return nil, spec.Lackingf("a form that Go's regexp refuses (%s)", problem.Code)
	}
	switch {
	case err != nil:
		return nil, err
	case re.NumSubexp() == 0:
		return func(text string, found func(start, end int)) {
			for _, match := range re.FindAllStringIndex(text, -1) {
				found(match[0], match[1])
			}
		}, nil
	case t.looksBack:
		return nil, spec.Lackingf("a lookahead together with ^ or \\A")
	}
	return findWithLookahead(re), nil
}

// findWithLookahead ends a match at the empty group that stands before each translated lookahead.
func findWithLookahead(re *regexp.Regexp) Finder {
	return func(text string, found func(start, end int)) {
		for at, previous := 0, -1; at <= len(text); {
			match := re.FindStringSubmatchIndex(text[at:])
			if match == nil {
				return
			}
			start, end := at+match[0], at+match[1]
			if group := slices.Max(match[2:]); group >= 0 {
				end = at + group
			}
			if end != previous {
				found(start, end)
			}
			if at, previous = end, end; start == end {
				_, size := utf8.DecodeRuneInString(text[at:])
				at += max(size, 1)
			}
		}
	}
}

// A translator writes an expression in Go's syntax, with the reference's classes of characters in full.
type translator struct {
	rest      string
	out       strings.Builder
	depth     int // of parentheses
	brackets  int // and of brackets
	looksBack bool
}

func (t *translator) take(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

func (t *translator) lacking(what string) error {
	return spec.Lackingf("%s at %s", what, modelfile.Quote(t.rest))
}

var repetition = regexp.MustCompile(`^(?:[*+?]|\{(?:\d+,?\d*|,\d+)\})`)

func (t *translator) translate() (err error) {
	if t.take("(?i)") {
		t.out.WriteString("(?i)")
	}
	for t.rest != "" && err == nil {
		switch repeat := repetition.FindString(t.rest); {
		case repeat != "":
			err = t.repeat(repeat)
		case t.rest[0] == '(':
			err = t.group()
		case t.take(")"):
			t.depth--
			t.out.WriteByte(')')
		case t.take("|"):
			t.out.WriteByte('|')
		case t.take("."):
			t.out.WriteByte('.')
		case t.take("^"):
			t.looksBack = true
			t.out.WriteString("(?m:^)")
		case t.take(`\A`):
			t.looksBack = true
			t.out.WriteString(`\A`)
		case t.take("$"):
			t.out.WriteString("(?m:$)")
		case t.take(`\z`):
			t.out.WriteString(`\z`)
		default:
			var c class
			c, err = t.class()
			t.out.WriteString(c.String())
		}
	}
	if err == nil && t.depth != 0 {
		return errors.New("its parentheses do not match")
	}
	return err
}

func (t *translator) repeat(repeat string) error {
	switch after := t.rest[len(repeat):]; {
	case strings.HasPrefix(after, "+"):
		return t.lacking("a possessive repetition")
	case strings.HasPrefix(after, "?") && repeat[0] == '{' && !strings.Contains(repeat, ","): // not lazy, as it is in Go
		return t.lacking("an optional count")
	}
	t.take(repeat)
	t.out.WriteString(strings.Replace(repeat, "{,", "{0,", 1))
	return nil
}

func (t *translator) group() error {
	switch {
	case strings.HasPrefix(t.rest, "(?="), strings.HasPrefix(t.rest, "(?!"):
		return t.lookahead()
	case strings.HasPrefix(t.rest, "(?<="), strings.HasPrefix(t.rest, "(?<!"):
		return t.lacking("a lookbehind")
	case t.take("(?i:"):
		t.out.WriteString("(?i:")
	case t.take("(?:"), !strings.HasPrefix(t.rest, "(?") && t.take("("):
		t.out.WriteString("(?:")
	default:
		return t.lacking("the kind of group")
	}
	t.depth++
	return nil
}

// lookahead takes one character at the end of an alternative. Go's regexp then reads it as a part of the match.
func (t *translator) lookahead() error {
	lacking := t.lacking("a lookahead that is not one character at the end of an alternative")
	negative := t.rest[2] == '!'
	if t.rest = t.rest[3:]; t.depth != 0 || strings.IndexAny(t.rest, "()|.^$") == 0 {
		return lacking
	}
	c, err := t.class()
	switch {
	case err != nil:
		return err
	case !t.take(")") || t.rest != "" && t.rest[0] != '|':
		return lacking
	case negative:
		c.negated = !c.negated
		t.out.WriteString(`()(?:` + c.String() + `|\z)`)
	default:
		t.out.WriteString(`()` + c.String())
	}
	return nil
}

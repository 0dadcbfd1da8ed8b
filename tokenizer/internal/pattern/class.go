package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/opkit/opkit/tokenizer/internal/chars"
)

// A class is the characters that one place in an expression matches.
type class struct {
	ranges  []chars.Range
	negated bool
	named   bool // as \p{Lu} is, which (?i) does not widen
}

func single(r rune) class { return class{ranges: []chars.Range{{First: r, Last: r}}} }

func (c class) isSingle() bool {
	return len(c.ranges) == 1 && !c.negated && c.ranges[0].First == c.ranges[0].Last
}

// members returns the ranges that match.
func (c class) members() (ranges []chars.Range) {
	if !c.negated {
		return c.ranges
	}
	sorted, next := slices.Clone(c.ranges), rune(0)
	chars.Sort(sorted)
	for _, r := range append(sorted, chars.Range{First: unicode.MaxRune + 1}) {
		if next < r.First {
			ranges = append(ranges, chars.Range{First: next, Last: r.First - 1})
		}
		next = max(next, r.Last+1)
	}
	return ranges
}

// String gives Go's syntax.
func (c class) String() string {
	var b strings.Builder
	if c.negated {
		b.WriteByte('^')
	}
	for _, r := range c.ranges {
		fmt.Fprintf(&b, `\x{%X}-\x{%X}`, r.First, r.Last)
	}
	if c.named {
		return "(?-i:[" + b.String() + "])"
	}
	return "[" + b.String() + "]"
}

// class reads a character, an escape, or a class in brackets.
func (t *translator) class() (class, error) {
	switch {
	case t.rest == "":
		return class{}, errors.New("it ends too soon")
	case t.take("["):
		return t.bracketed()
	case t.rest[0] == '\\':
		return t.escape()
	}
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return single(r), nil
}

var posixClass = regexp.MustCompile(`^\[:\^?[a-z]+:\]`)

func (t *translator) bracketed() (class, error) {
	t.brackets++
	defer func() { t.brackets-- }()
	c := class{negated: t.take("^")}
	for first := true; first || !t.take("]"); first = false {
		if strings.HasPrefix(t.rest, "&&") || posixClass.MatchString(t.rest) {
			return c, t.lacking("an intersection or a POSIX class")
		}
		nested := strings.HasPrefix(t.rest, "[")
		item, err := t.class()
		if err != nil {
			return c, err
		}
		if !nested && item.isSingle() && !strings.HasPrefix(t.rest, "-]") && t.take("-") {
			last, err := t.class()
			if err != nil || !last.isSingle() || last.ranges[0].Last < item.ranges[0].First {
				return c, errors.New("a range in brackets has a bad end")
			}
			item.ranges[0].Last = last.ranges[0].Last
		}
		c.ranges = append(c.ranges, item.members()...)
	}
	return c, nil
}

var (
	property  = regexp.MustCompile(`^\\([pP])\{(\^?)([A-Z][A-Za-z]*)\}`)
	codePoint = regexp.MustCompile(`^\\(?:x\{([[:xdigit:]]{1,6})\}|x([0-7][[:xdigit:]])|u([[:xdigit:]]{4}))`)
)

func (t *translator) escape() (class, error) {
	if m := property.FindStringSubmatch(t.rest); m != nil {
		ranges := chars.Ranges(m[3])
		if ranges == nil {
			return class{}, t.lacking("the property")
		}
		t.take(m[0])
		return class{ranges, (m[1] == "P") != (m[2] == "^"), true}, nil
	}
	if m := codePoint.FindStringSubmatch(t.rest); m != nil {
		t.take(m[0])
		r, err := strconv.ParseInt(m[1]+m[2]+m[3], 16, 32)
		return single(rune(r)), err
	}
	r, size := utf8.DecodeRuneInString(t.rest[1:])
	c := class{negated: unicode.IsUpper(r), named: true}
	switch control := strings.IndexRune("tnvfr", r); {
	case r == 's' || r == 'S':
		c.ranges = append(chars.Ranges("Z"), chars.Range{First: '\t', Last: '\r'}, chars.Range{First: 0x85, Last: 0x85})
	case r == 'd' || r == 'D':
		c.ranges = chars.Ranges("Nd")
	case r == 'w' || r == 'W':
		if c.ranges = chars.Ranges("regexp-word"); t.brackets == 0 { // Oniguruma then has a table of its own for Latin-1
			c.ranges = append(c.ranges, chars.Range{First: '²', Last: '³'}, chars.Range{First: '¹', Last: '¹'}, chars.Range{First: '¼', Last: '¾'})
		}
	case control >= 0:
		c = single('\t' + rune(control))
	case size == 0 || r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)):
		return c, t.lacking("the escape")
	default:
		c = single(r)
	}
	t.rest = t.rest[1+size:]
	return c, nil
}

package tensorfile

import (
	"strconv"
	"strings"
)

// parseNPYDict parses the Python literal in a .npy header, such as
//
//	{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
func parseNPYDict(text string) (e encoding, err error) {
	p := dictParser{rest: text}
	var descr string
	seen := map[string]bool{}
	p.sequence("{", "}", func() {
		key := p.quoted()
		p.expect(":")
		switch {
		case seen[key]:
			p.fail("one " + Quote(key) + " only")
		case key == "descr" && p.accept("["):
			p.err = unsupported("a structured array; save each field as an array of its own")
		case key == "descr":
			descr = p.quoted()
		case key == "fortran_order":
			e.columnMajor = p.boolean()
		case key == "shape":
			p.sequence("(", ")", func() { e.Dims = append(e.Dims, p.integer()) })
		default:
			p.fail("descr, fortran_order or shape, not " + Quote(key) + ",")
		}
		seen[key] = true
	})
	if len(seen) < 3 {
		p.fail("all of descr, fortran_order and shape")
	}
	if strings.TrimSpace(p.rest) != "" {
		p.fail("nothing more")
	}
	if p.err != nil {
		return e, p.err
	}
	e.DType, e.bigEndian, err = parseNumPyType(descr)
	return e, err
}

// A dictParser does nothing after its first error.
type dictParser struct {
	rest string
	err  error
}

func (p *dictParser) fail(want string) {
	if p.err == nil {
		p.err = invalid("the .npy header is damaged: want %s before %s", want, Quote(strings.TrimSpace(p.rest)))
	}
}

func (p *dictParser) accept(token string) (found bool) {
	if p.err == nil {
		p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	}
	return found
}

func (p *dictParser) expect(token string) {
	if !p.accept(token) {
		p.fail(Quote(token))
	}
}

// sequence parses items between brackets, with or without a last comma.
func (p *dictParser) sequence(opening, closing string, item func()) {
	p.expect(opening)
	for p.err == nil && !p.accept(closing) {
		if item(); !p.accept(",") {
			p.expect(closing)
			return
		}
	}
}

func (p *dictParser) quoted() string {
	p.accept("u") // Python 2
	for _, quote := range []string{"'", `"`} {
		if !p.accept(quote) {
			continue
		}
		if text, rest, closed := strings.Cut(p.rest, quote); closed {
			p.rest = rest
			return text
		}
	}
	p.fail("a string")
	return ""
}

func (p *dictParser) boolean() bool {
	if p.accept("True") {
		return true
	}
	if !p.accept("False") {
		p.fail("True or False")
	}
	return false
}

func (p *dictParser) integer() int {
	text := strings.TrimSpace(p.rest)
	rest := strings.TrimLeft(text, "-0123456789")
	n, err := strconv.Atoi(text[:len(text)-len(rest)])
	if err != nil {
		p.fail("a dimension")
		return 0
	}
	p.rest = strings.TrimPrefix(rest, "L") // Python 2
	return n
}

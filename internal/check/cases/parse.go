package cases

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/callfile"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

const maxElements = 1 << 26

// A ParseError says why a line is not a case.
type ParseError struct {
	Line string
	Err  error
}

func (e *ParseError) Error() string { return fmt.Sprintf("the case %q: %v", e.Line, e.Err) }
func (e *ParseError) Unwrap() error { return e.Err }

// Parse reads one line, without braces, as a case of op for a kernel of dtype.
func Parse(op *meta.Op, dtype attr.DataType, line string) (*Case, error) {
	c, err := parseAnySize(op, dtype, line)
	if err != nil {
		return nil, err
	}
	if err := c.CheckSize(); err != nil {
		return nil, &ParseError{line, err}
	}
	return c, nil
}

func parseAnySize(op *meta.Op, dtype attr.DataType, line string) (*Case, error) {
	p := parser{
		op: op, dtype: dtype, given: attr.Map{},
		in: make([]kernelapi.Tensor, len(op.Inputs)), domains: make([]domain, len(op.Inputs)),
	}
	for word := range strings.FieldsSeq(line) {
		if err := p.word(word); err != nil {
			return nil, &ParseError{line, fmt.Errorf("%s: %w", word, err)}
		}
	}
	if name := p.dtypeAttr(); name != "" && dtype != attr.Undefined {
		p.setDefault(name, attr.Of(dtype))
	}
	if op.Random {
		p.setDefault("seed", attr.Of(int64(7)))
	}
	c, err := New(op, p.in, p.given)
	if err != nil {
		return nil, &ParseError{line, err}
	}
	c.Text, c.Fails, c.Constants, c.domains = strings.Join(p.words, " "), p.fails, p.constants, p.domains
	return c, nil
}

// CheckSize protects Go's heap, where inputs and expected outputs lie outside any budget.
func (c *Case) CheckSize() error {
	tensors := slices.Clone(c.Out)
	for _, in := range c.In {
		tensors = append(tensors, in.Tensor)
	}
	room := maxElements
	for _, t := range tensors {
		if room -= t.Len(); room < 0 {
			return fmt.Errorf("%v is too large; a case's tensors may have %d elements in all", t, maxElements)
		}
	}
	return nil
}

type parser struct {
	op        *meta.Op
	dtype     attr.DataType
	in        []kernelapi.Tensor
	domains   []domain
	given     attr.Map
	fails     bool
	constants []int
	words     []string
}

// dtypeAttr names the attribute that decides the kernel's dtype, if one does.
func (p *parser) dtypeAttr() string {
	op := p.op
	switch {
	case op.AttrIndex(op.DTypeFrom) >= 0:
		return op.DTypeFrom
	case op.InputIndex(op.DTypeFrom) >= 0, op.DTypeFrom == "" && len(op.Inputs) > 0, op.AttrIndex("dtype") < 0:
		return ""
	}
	return "dtype"
}

func (p *parser) setDefault(name string, value attr.Attribute) {
	if _, given := p.given[name]; !given {
		p.given[name] = value
		p.words = append(p.words, name+"="+value.String())
	}
}

func (p *parser) word(word string) (err error) {
	name, value, _ := strings.Cut(word, "=")
	switch input, attribute := p.op.InputIndex(name), p.op.AttrIndex(name); {
	case input >= 0:
		tensor, constant := strings.CutPrefix(value, callfile.Constant)
		if strings.HasPrefix(tensor, "[") || strings.HasPrefix(tensor, ":") {
			word = strings.TrimSuffix(word, tensor) + p.dtype.String() + tensor
			tensor = p.dtype.String() + tensor
		}
		err = p.input(input, tensor, constant)
	case attribute >= 0:
		if unquoted, err := strconv.Unquote(value); err == nil && value[0] == '"' {
			value = unquoted
		}
		p.given[name], err = attr.Parse(p.op.Attrs[attribute].Kind, value)
	case word == "fails":
		p.fails = true
	case name == "only":
		return p.only(value)
	default:
		return fmt.Errorf("%s takes %s", p.op.Name, p.op.Signature())
	}
	p.words = append(p.words, word)
	return err
}

func (p *parser) only(names string) error {
	groups := map[string]meta.DTypeSet{"floats": meta.Floats, "integers": meta.Integers, "complexes": meta.Complexes}
	var set meta.DTypeSet
	for name := range strings.SplitSeq(names, ",") {
		if group, ok := groups[name]; ok {
			set |= group
			continue
		}
		dtype, err := attr.ParseDataType(name)
		if err != nil {
			return err
		}
		set |= meta.SetOf(dtype)
	}
	if !set.Has(p.dtype) {
		return fmt.Errorf("not for %v", p.dtype)
	}
	return nil
}

func (p *parser) input(i int, text string, constant bool) error {
	text, domainText, _ := strings.Cut(text, "~")
	t, err := parseTensor(text)
	if err != nil {
		return err
	}
	var values domain
	if t.Data == nil {
		if values, err = parseDomain(domainText, t.DType); err != nil {
			return err
		}
	}
	if p.in[i].Present() {
		i, p.in, p.domains = len(p.in), append(p.in, t), append(p.domains, values)
	} else {
		p.in[i], p.domains[i] = t, values
	}
	if constant {
		p.constants = append(p.constants, i)
	}
	return nil
}

func parseTensor(text string) (t kernelapi.Tensor, err error) {
	t.Layout = attr.NCHW
	text, layout, labelled := strings.Cut(text, "@")
	if labelled {
		if t.Layout, err = attr.ParseLayout(layout); err != nil {
			return t, err
		}
	}
	if strings.Contains(text, ":") {
		literal, err := attr.ParseLiteral(text)
		t.DType, t.Dims, t.Data = literal.Type, literal.Dims, literal.Data
		return t, err
	}
	dtype, shape, _ := strings.Cut(text, "[")
	if t.DType, err = attr.ParseDataType(dtype); err != nil {
		return t, err
	}
	dims, err := attr.ParseIntArray("[" + shape)
	t.Dims = dims.Values
	return t, err
}

package attr

import (
	"fmt"
	"slices"
	"strings"
)

// MaxRank is the most dims that a tensor may have.
const MaxRank = 9

// Literal is a small tensor in ordinary memory, with a text form.
type Literal struct {
	Type DataType
	Dims []int
	Data []byte // little-endian, in row-major order
}

// Snapshot copies what t holds now.
func Snapshot(t TensorRef) (Literal, error) {
	if _, err := countOf(t); err != nil {
		return Literal{}, err
	}
	l := Literal{Type: t.DType(), Dims: slices.Clone(t.Shape())}
	err := t.ReadBytes(func(data []byte) { l.Data = slices.Clone(data) })
	return l, err
}

// DType is the type of the elements.
func (l Literal) DType() DataType { return l.Type }

// Shape gives the dims.
func (l Literal) Shape() []int { return l.Dims }

// ReadBytes lends the data to read.
func (l Literal) ReadBytes(read func(data []byte)) error {
	if read == nil {
		return fmt.Errorf("%w: the function is nil", ErrInvalid)
	}
	read(l.Data)
	return nil
}

// ParseLiteral reads nested lists such as "[[1,2],[3,4]]", or one bare value.
// They are float32 unless typed, as in "int64:[1,2]" and "int64:-8". A tensor
// with no elements may also be written by its shape, as in "float32[0,3]".
func ParseLiteral(text string) (Literal, error) {
	p := literalParser{Literal: Literal{Type: Float32}, rest: strings.TrimSpace(text), rank: -1}
	if at := strings.IndexAny(p.rest, ":["); at > 0 {
		var err error
		if p.Type, err = ParseDataType(p.rest[:at]); err != nil {
			return Literal{}, err
		}
		if p.Type == Undefined {
			return Literal{}, invalidf("a tensor's dtype cannot be undefined")
		}
		if p.rest[at] == '[' {
			return parseEmptyLiteral(p.Type, p.rest[at:])
		}
		p.rest = p.rest[at+1:]
	}
	if err := p.value(0); err != nil {
		return Literal{}, err
	}
	if rest := strings.TrimSpace(p.rest); rest != "" {
		return Literal{}, invalidf("unexpected %s after the tensor", quote(rest))
	}
	return p.Literal, nil
}

func parseEmptyLiteral(dtype DataType, shape string) (Literal, error) {
	dims, err := ParseIntArray(shape)
	if err == nil && (len(dims.Values) == 0 || len(dims.Values) > MaxRank || slices.Min(dims.Values) != 0) {
		err = invalidf("%s gives a shape but no values; write values as in %v:[1,2]", quote(dtype.String()+shape), dtype)
	}
	return Literal{Type: dtype, Dims: dims.Values}, err
}

type literalParser struct {
	Literal
	rest string
	rank int // -1 until the first element or empty list
}

func (p *literalParser) take(token string) bool {
	var ok bool
	p.rest, ok = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), token)
	return ok
}

func (p *literalParser) value(depth int) error {
	if p.take("[") {
		return p.list(depth)
	}
	end := strings.IndexAny(p.rest, ",]")
	if end < 0 {
		end = len(p.rest)
	}
	s, err := parseElement(p.rest[:end], p.Type)
	if err != nil {
		return err
	}
	p.rest, p.Data = p.rest[end:], s.AppendBytes(p.Data)
	return p.reach(depth)
}

func (p *literalParser) list(depth int) error {
	if depth == MaxRank {
		return invalidf("the tensor is nested more than %d deep", MaxRank)
	}
	if depth == len(p.Dims) {
		p.Dims = append(p.Dims, -1)
	}
	count := 0
	for closed := p.take("]"); !closed; count++ {
		if err := p.value(depth + 1); err != nil {
			return err
		}
		comma := p.take(",")
		switch closed = p.take("]"); {
		case !closed && p.rest == "":
			return invalidf("the tensor lacks a closing bracket at its end")
		case !closed && !comma:
			return invalidf("the tensor lacks a comma or a closing bracket before %s", quote(p.rest))
		}
	}
	if p.Dims[depth] >= 0 && p.Dims[depth] != count {
		return invalidf("the tensor is ragged: axis %d has both %d and %d items", depth, p.Dims[depth], count)
	}
	p.Dims[depth] = count
	if count == 0 {
		return p.reach(depth + 1)
	}
	return nil
}

// reach checks that all elements lie at one depth.
func (p *literalParser) reach(rank int) error {
	if p.rank >= 0 && p.rank != rank || rank != len(p.Dims) {
		return invalidf("the tensor is ragged: it mixes numbers and lists on one axis")
	}
	p.rank = rank
	return nil
}

func (l Literal) String() string {
	count, err := countOf(l)
	if err != nil || len(l.Data) == 0 || len(l.Data) != count*l.Type.Size() {
		return l.Type.String() + Ints(l.Dims...).String()
	}
	var text strings.Builder
	text.WriteString(l.Type.String() + ":")
	l.write(&text, l.Dims, 0, count)
	return text.String()
}

func (l Literal) write(text *strings.Builder, dims []int, first, count int) {
	if len(dims) == 0 {
		text.WriteString(ScalarAt(l.Type, l.Data, first).Text())
		return
	}
	step, separator := count/dims[0], byte('[')
	for i := range dims[0] {
		text.WriteByte(separator)
		l.write(text, dims[1:], first+i*step, step)
		separator = ','
	}
	text.WriteByte(']')
}

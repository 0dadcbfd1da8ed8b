package inference

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// parseElements fills data from valid JSON: a flat list, or lists nested as the shape is.
// Decoding it with encoding/json would box each element, and round large integers.
func parseElements(data, text []byte, m *meta.Tensor) error {
	s := scanner{text: text, meta: m, parsed: data[:0]}
	if ahead := s; ahead.skip('[') && !ahead.skip('[') {
		return s.list([]int{m.Len()})
	}
	return s.list(m.Dims)
}

type scanner struct {
	text   []byte // what is left
	meta   *meta.Tensor
	parsed []byte
}

// skip passes c if it comes next.
func (s *scanner) skip(c byte) bool {
	for len(s.text) > 0 && s.text[0] <= ' ' {
		s.text = s.text[1:]
	}
	if len(s.text) == 0 || s.text[0] != c {
		return false
	}
	s.text = s.text[1:]
	return true
}

func (s *scanner) list(dims []int) error {
	if isList := s.skip('['); isList != (len(dims) > 0) {
		return s.misfit("is neither a flat list nor nested by the dims")
	} else if !isList {
		return s.element()
	}
	for range dims[0] {
		if s.skip(']') {
			return s.misfit("has a list with too few elements")
		} else if err := s.list(dims[1:]); err != nil {
			return err
		}
		s.skip(',')
	}
	if !s.skip(']') {
		return s.misfit("has a list with too many elements")
	}
	return nil
}

func (s *scanner) misfit(how string) error {
	return fmt.Errorf("data %s for the shape %v", how, attr.Ints(s.meta.Dims...))
}

func (s *scanner) element() error {
	end := 0
	for end < len(s.text) && s.text[end] != ',' && s.text[end] != ']' {
		end++
	}
	word, dtype := string(bytes.TrimSpace(s.text[:end])), s.meta.DType
	value, err := parseElement(word, dtype)
	if err != nil {
		return fmt.Errorf("element %d is %s, which does not fit %s", len(s.parsed)/dtype.Size(), quote(word), Datatype(dtype))
	}
	s.text, s.parsed = s.text[end:], value.AppendBytes(s.parsed)
	return nil
}

// nonFinite has the strings that stand for what JSON has no number for, as in responses.
var nonFinite = map[string]float64{`"nan"`: math.NaN(), `"inf"`: math.Inf(1), `"-inf"`: math.Inf(-1)}

var errOtherKind = errors.New("a truth value stands for a number, or a number for one")

func parseElement(word string, dtype attr.DataType) (value attr.Scalar, err error) {
	var f float64
	switch isTruth := word == "true" || word == "false"; {
	case isTruth != (dtype == attr.Bool):
		return value, errOtherKind
	case !dtype.IsFloat():
		value, err = attr.ParseScalar(word)
	case dtype == attr.Float32: // reading at the final width rounds once
		f, err = strconv.ParseFloat(word, 32)
		value = attr.ScalarOf(float32(f))
	default:
		f, err = strconv.ParseFloat(word, 64)
		value = attr.ScalarOf(f)
	}
	if err != nil {
		f, ok := nonFinite[word]
		if !ok || !dtype.IsFloat() {
			return value, err
		}
		value = attr.ScalarOf(f)
	}
	return value.To(dtype)
}

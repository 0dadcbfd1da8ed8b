package tensortext

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/meta"
)

// Terms are what a document calls its list of elements and their type, for errors.
type Terms struct{ Field, DType string }

// ParseJSON fills data from valid JSON: a flat list, or lists nested as the shape is.
// Decoding it with encoding/json would box each element, and round large integers.
func ParseJSON(data, text []byte, m *meta.Tensor, terms Terms) error {
	s := scanner{text: text, meta: m, terms: terms, parsed: data[:0]}
	if ahead := s; ahead.skip('[') && !ahead.skip('[') {
		return s.list([]int{m.Len()})
	}
	return s.list(m.Dims)
}

type scanner struct {
	text   []byte // what is left
	meta   *meta.Tensor
	terms  Terms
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
	return fmt.Errorf("%s %s for the shape %v", s.terms.Field, how, attr.Ints(s.meta.Dims...))
}

func (s *scanner) element() error {
	end := 0
	for end < len(s.text) && s.text[end] != ',' && s.text[end] != ']' {
		end++
	}
	word, dtype := string(bytes.TrimSpace(s.text[:end])), s.meta.DType
	value, err := parseElement(word, dtype)
	if err != nil {
		return fmt.Errorf("element %d is %s, which does not fit %s", len(s.parsed)/dtype.Size(), modelfile.Quote(word), s.terms.DType)
	}
	s.text, s.parsed = s.text[end:], value.AppendBytes(s.parsed)
	return nil
}

// nonFiniteWords has the strings that stand for what JSON has no number for.
var nonFiniteWords = map[string]float64{`"nan"`: math.NaN(), `"inf"`: math.Inf(1), `"-inf"`: math.Inf(-1)}

var errOtherKind = errors.New("a truth value stands for a number, or a number for one")

func parseElement(word string, dtype attr.DataType) (value attr.Scalar, err error) {
	var f float64
	switch isTruth := word == "true" || word == "false"; {
	case isTruth != (dtype == attr.Bool):
		return value, errOtherKind
	case dtype.IsComplex():
		var c complex128
		c, err = strconv.ParseComplex(strings.Replace(strings.Trim(word, `"`), "j", "i", 1), 8*dtype.Size())
		value = attr.ScalarOf(c)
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
		f, ok := nonFiniteWords[word]
		if !ok || !dtype.IsFloat() {
			return value, err
		}
		value = attr.ScalarOf(f)
	}
	return value.To(dtype)
}

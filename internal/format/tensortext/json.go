package tensortext

import (
	"math"
	"strconv"

	"github.com/opkit/opkit/attr"
)

// AppendJSON appends an element, and writes as a string what JSON has no number for.
func AppendJSON(text []byte, s attr.Scalar) []byte {
	switch f := s.Float(); {
	case s.DType().IsComplex() || math.IsNaN(f) || math.IsInf(f, 0):
		return strconv.AppendQuote(text, s.Text())
	case f == 0 && math.Signbit(f):
		return append(text, "-0.0"...) // many parsers read -0 as the integer 0
	case s.DType() == attr.Float16 || s.DType() == attr.BFloat16:
		return strconv.AppendFloat(text, f, 'g', -1, 64) // few readers can round back to these
	}
	return append(text, s.Text()...)
}

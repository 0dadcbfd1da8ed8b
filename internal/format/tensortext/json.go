package tensortext

import (
	"bufio"
	"math"
	"slices"
	"strconv"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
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

// WriteJSON writes a tensor's elements as nested lists. The Writer keeps any error for Flush.
func WriteJSON(w *bufio.Writer, dtype attr.DataType, dims []int, data []byte) {
	if at := slices.Index(dims, 0); at >= 0 && meta.Product(dims[:at]) > attr.MaxListLen {
		dims = []int{0} // a vast number of empty lists says nothing that the shape does not
	}
	next := 0
	var write func(dims []int)
	write = func(dims []int) {
		if len(dims) == 0 {
			_, _ = w.Write(AppendJSON(w.AvailableBuffer(), attr.ScalarAt(dtype, data, next)))
			next++
			return
		}
		_ = w.WriteByte('[')
		for i := range dims[0] {
			if i > 0 {
				_ = w.WriteByte(',')
			}
			write(dims[1:])
		}
		_ = w.WriteByte(']')
	}
	write(dims)
}

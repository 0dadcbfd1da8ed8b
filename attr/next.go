package attr

import (
	"encoding/binary"
	"math"
)

// Next returns the neighbour of s in its own floating-point type: the one above
// if direction is positive, and otherwise the one below. Any Scalar that is not
// a finite float is returned as it is.
func (s Scalar) Next(direction int) Scalar {
	value := s.Float()
	if !s.dtype.IsFloat() || math.IsInf(value, 0) || math.IsNaN(value) {
		return s
	}
	var element [8]byte
	s.AppendBytes(element[:0])
	bits := binary.LittleEndian.Uint64(element[:])
	switch up := direction > 0; {
	case value == 0 && up:
		bits = 1
	case value == 0:
		bits = 1<<(8*s.dtype.Size()-1) | 1
	case up == (value > 0):
		bits++
	default:
		bits--
	}
	binary.LittleEndian.PutUint64(element[:], bits)
	return ScalarAt(s.dtype, element[:], 0)
}

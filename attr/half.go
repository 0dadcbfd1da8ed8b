package attr

import (
	"math"
	"math/bits"
)

// F16 holds the bits of an IEEE 754 half-precision number.
type F16 uint16

// BF16 holds the bits of a bfloat16: the upper half of a float32.
type BF16 uint16

const (
	float32Sign     = 1 << 31
	float32Infinity = 0x7f80_0000
	halfRebias      = (127 - 15) << 23
)

// NewF16 rounds x to the nearest F16, ties to even.
func NewF16[T float32 | float64](x T) F16 {
	b := math.Float32bits(narrowToOdd(x))
	sign := F16(b & float32Sign >> 16)
	b &^= float32Sign
	switch {
	case b > float32Infinity:
		return sign | 0x7e00 | F16(b>>13&0x3ff)
	case b >= (127+16)<<23:
		return sign | 0x7c00
	case b < (127-14)<<23:
		// Beside 0.5, a float32's last place is the smallest subnormal F16.
		return sign | F16(math.Float32bits(math.Float32frombits(b)+0.5)-math.Float32bits(0.5))
	}
	return sign | F16((b-halfRebias+0xfff+b>>13&1)>>13)
}

// NewBF16 rounds x to the nearest BF16, ties to even.
func NewBF16[T float32 | float64](x T) BF16 {
	b := math.Float32bits(narrowToOdd(x))
	if b&^float32Sign > float32Infinity {
		return BF16(b>>16 | 0x40)
	}
	return BF16((b + 0x7fff + b>>16&1) >> 16)
}

// Float32 widens h, exactly.
func (h F16) Float32() float32 {
	sign, magnitude := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case magnitude >= 0x7c00:
		return math.Float32frombits(sign | float32Infinity | magnitude<<13)
	case magnitude < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(magnitude)*0x1p-24))
	}
	return math.Float32frombits(sign | (magnitude<<13 + halfRebias))
}

// Float32 widens h, exactly.
func (h BF16) Float32() float32 { return math.Float32frombits(uint32(h) << 16) }

func (h F16) String() string  { return ScalarOf(h).Text() }
func (h BF16) String() string { return ScalarOf(h).Text() }

// narrowToOdd truncates x and sets the last bit if anything was lost, so that
// rounding again, to fewer bits, is the same as rounding x once.
func narrowToOdd[T float32 | float64](x T) float32 {
	narrow := float32(x)
	if T(narrow) == x || math.IsNaN(float64(x)) {
		return narrow
	}
	b := math.Float32bits(narrow)
	if math.Abs(float64(narrow)) > math.Abs(float64(x)) {
		b--
	}
	return math.Float32frombits(b | 1)
}

// floatToOdd is narrowToOdd from an integer to a float64.
func floatToOdd(n uint64) float64 {
	lost := uint64(1)<<max(bits.Len64(n)-53, 0) - 1
	if n&lost != 0 {
		n = n&^lost | (lost + 1)
	}
	return float64(n)
}

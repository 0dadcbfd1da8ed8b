package attr_test

import (
	"math"
	"testing"

	"github.com/opkit/opkit/attr"
)

type halfFormat struct {
	dtype          attr.DataType
	fraction, bias int
	widen          func(uint16) float32
	from32         func(float32) uint16
	from64         func(float64) uint16
}

func halfFormats() []halfFormat {
	return []halfFormat{
		{attr.Float16, 10, 15, func(h uint16) float32 { return attr.F16(h).Float32() },
			func(x float32) uint16 { return uint16(attr.NewF16(x)) }, func(x float64) uint16 { return uint16(attr.NewF16(x)) }},
		{attr.BFloat16, 7, 127, func(h uint16) float32 { return attr.BF16(h).Float32() },
			func(x float32) uint16 { return uint16(attr.NewBF16(x)) }, func(x float64) uint16 { return uint16(attr.NewBF16(x)) }},
	}
}

func (f halfFormat) infinity() uint16 { return uint16(2*f.bias+1) << f.fraction }

// value is IEEE 754's formula for a positive number. It takes infinity's bits for the next power of two.
func (f halfFormat) value(h uint16) float64 {
	exponent, significand := int(h)>>f.fraction, int(h)&(1<<f.fraction-1)
	if exponent > 0 {
		significand += 1 << f.fraction
	}
	return math.Ldexp(float64(significand), max(exponent, 1)-f.bias-f.fraction)
}

func TestEveryHalfWidensExactly(t *testing.T) {
	for _, f := range halfFormats() {
		for i := range 1 << 16 {
			h, want := uint16(i), f.value(uint16(i)&0x7fff)
			got := f.widen(h)
			if h&0x7fff > f.infinity() {
				if !math.IsNaN(float64(got)) || f.from32(got)&0x7fff <= f.infinity() {
					t.Fatalf("%v %#04x does not stay NaN", f.dtype, h)
				}
				continue
			}
			if h&0x7fff == f.infinity() {
				want = math.Inf(1)
			}
			if want = math.Copysign(want, float64(int16(h))); math.Float64bits(float64(got)) != math.Float64bits(want) || f.from32(got) != h {
				t.Fatalf("%v %#04x widens to %v, want %v; and narrows back to %#04x", f.dtype, h, got, want, f.from32(got))
			}
		}
	}
}

func TestHalvesRoundToNearestEvenAroundEveryTie(t *testing.T) {
	for _, f := range halfFormats() {
		for h := range f.infinity() {
			tie := (f.value(h) + f.value(h+1)) / 2
			inf32, inf64 := float32(math.Inf(1)), math.Inf(1)
			for sign, bit := range map[float64]uint16{1: 0, -1: 0x8000} {
				got := [...]uint16{
					f.from32(float32(sign) * math.Nextafter32(float32(tie), 0)), f.from64(sign * math.Nextafter(tie, 0)),
					f.from32(float32(sign * tie)), f.from64(sign * tie),
					f.from32(float32(sign) * math.Nextafter32(float32(tie), inf32)), f.from64(sign * math.Nextafter(tie, inf64)),
				}
				below, even, above := bit|h, bit|(h+h&1), bit|(h+1)
				if want := [...]uint16{below, below, even, even, above, above}; got != want {
					t.Fatalf("%v around %v: got %#04x, want %#04x", f.dtype, sign*tie, got, want)
				}
			}
		}
		if f.from64(1e300) != f.infinity() || f.from64(1e-300) != 0 || f.from32(math.Float32frombits(0x7f800001)) <= f.infinity() {
			t.Errorf("%v mistakes a huge number, a tiny one or a NaN", f.dtype)
		}
	}
}

func TestNextStepsThroughEveryHalf(t *testing.T) {
	for _, f := range halfFormats() {
		zero, _ := attr.ScalarOf(0).To(f.dtype)
		up, down := zero, zero
		for h := uint16(1); h < f.infinity(); h++ {
			before := up
			if up, down = up.Next(1), down.Next(-1); up.Float() != f.value(h) || down.Float() != -f.value(h) || up.Next(-1) != before || down.Next(1).Float() != -before.Float() {
				t.Fatalf("%v: step %d reaches %v and %v", f.dtype, h, up, down)
			}
		}
		if top := up.Next(1); !math.IsInf(top.Float(), 1) || top.Next(1) != top {
			t.Errorf("%v: after the largest number comes %v", f.dtype, top)
		}
	}
	if got := attr.ScalarOf(0.0).Next(-1).Float(); got != -math.SmallestNonzeroFloat64 {
		t.Errorf("below 0 lies %v", got)
	}
}

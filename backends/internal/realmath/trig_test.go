package realmath

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"testing"
)

// Package math loses digits near the zeros of sin and cos and near ±1 in asin
// and acos, so those places are left to TestHardArguments.
func circularAndHyperbolic() []function {
	return []function{
		{"Sin", Sin, math.Sin, -3, 3, 2},
		{"Cos", Cos, math.Cos, -1.5, 1.5, 2},
		{"Tan", Tan, func(x float64) float64 { return math.Sin(x) / math.Cos(x) }, -1.5, 1.5, 4},
		{"Asin", Asin, math.Asin, -0.9, 0.9, 4},
		{"Acos", Acos, math.Acos, -0.9, 0.5, 4},
		{"Atan", Atan, math.Atan, -30, 30, 2},
		{"Sinh", Sinh, math.Sinh, -700, 700, 4},
		{"Cosh", Cosh, math.Cosh, -700, 700, 3},
		{"Asinh", Asinh, math.Asinh, -1e10, 1e10, 3},
		{"Acosh", Acosh, math.Acosh, 1, 1e10, 3},
		{"Atanh", Atanh, math.Atanh, -1, 1, 3},
		{"Expm1", Expm1, math.Expm1, -50, 700, 2},
		{"Log1p", Log1p, math.Log1p, -1, 100, 1},
	}
}

func placesApart(got, want float64) float64 {
	if same(got, want) {
		return 0
	}
	return math.Abs(got-want) / (math.Nextafter(math.Abs(want), math.Inf(1)) - math.Abs(want))
}

func TestCircularAndHyperbolicFunctions(t *testing.T) {
	hash := fnv.New64a()
	for _, f := range circularAndHyperbolic() {
		f.each(func(x float64) {
			got, want := f.ours(x), f.peer(x)
			if !(placesApart(got, want) <= f.places) {
				t.Fatalf("%s(%v) = %v, want %v", f.name, x, got, want)
			}
			if !math.IsNaN(got) {
				hash.Write(binary.LittleEndian.AppendUint64(nil, math.Float64bits(got)))
			}
		})
		for _, x := range []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), 5e-324} {
			if got, want := f.ours(x), f.peer(x); !same(got, want) {
				t.Errorf("%s(%v) = %v, want %v", f.name, x, got, want)
			}
		}
	}
	if got, want := hash.Sum64(), uint64(0xd80f1a13c3adedb7); got != want {
		t.Errorf("the results hash to %#x, want %#x on every architecture", got, want)
	}
}

// The wanted values were computed with 1,600 bits.
func TestHardArguments(t *testing.T) {
	for i, c := range []struct {
		f       func(float64) float64
		x, want float64
	}{
		{Sin, 3.141592653589793, 1.2246467991473532e-16},
		{Sin, -1e+22, 0.8522008497671888},
		{Sin, 1.7976931348623157e+308, 0.004961954789184062},
		{Sin, 1073741824.0, -0.6173264150460421},
		{Sin, 1068966896.0, 1.0446332790737633e-09},
		{Cos, 1.5707963267948966, 6.123233995736766e-17},
		{Cos, 5.319372648326541e+255, -4.687165924254628e-19},
		{Cos, -3e+100, -0.04185382119698615},
		{Tan, 1.5707963267948966, 1.633123935319537e+16},
		{Tan, 5000000000000000.0, 2.0856652716896247},
		{Asin, 0.9999999999990905, 1.5707949780957442},
		{Acos, 0.9999999999990905, 1.3486991523487112e-06},
		{Acos, -1.0, 3.141592653589793},
		{Sinh, 710.4, 1.6663642832806496e+308},
		{Cosh, -710.4, 1.6663642832806496e+308},
		{Acosh, 1.0000000000000009, 4.214684851089403e-08},
		{Log1p, -0.9999999999999999, -36.7368005696771},
	} {
		if got := c.f(c.x); !(placesApart(got, c.want) <= 2) {
			t.Errorf("case %d: got %v at %v, want %v", i, got, c.x, c.want)
		}
	}
}

func TestModIsThatOfPackageMath(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	special := []float64{0, math.Copysign(0, -1), 1, -3, 0.1, 5e-324, math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN()}
	draw := func() float64 {
		return []float64{special[r.IntN(len(special))], r.NormFloat64(), math.Float64frombits(r.Uint64())}[r.IntN(3)]
	}
	for range 20_000 {
		x, y := draw(), draw()
		if got, want := Mod(x, y), math.Mod(x, y); !same(got, want) {
			t.Fatalf("Mod(%v, %v) = %v, want %v", x, y, got, want)
		}
	}
}

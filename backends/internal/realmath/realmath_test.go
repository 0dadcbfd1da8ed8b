package realmath

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"testing"
)

type function struct {
	name       string
	ours, peer func(float64) float64
	low, high  float64
	places     float64 // how far the two may be apart, since both round
}

func functions() []function {
	power := func(y float64, pow func(x, y float64) float64) func(float64) float64 {
		return func(x float64) float64 { return pow(x, y) }
	}
	return []function{
		{"Exp", Exp, math.Exp, -708, 709, 2},
		{"Log", Log, math.Log, 0, 1e300, 1},
		{"Log", Log, math.Log, 0.5, 2, 1},
		{"Tanh", Tanh, math.Tanh, -21, 21, 4},
		{"Erf", Erf, math.Erf, -7, 7, 2},
		{"Erfc", Erfc, math.Erfc, -7, 26, 8},
		{"Pow 0.5", power(0.5, Pow), math.Sqrt, 0, 1e300, 1},
		{"Pow -1", power(-1, Pow), func(x float64) float64 { return 1 / x }, -1e200, 1e200, 1},
		{"Pow 3", power(3, Pow), power(3, math.Pow), -1e90, 1e90, 2},
	}
}

// each visits seeded arguments in f's range, half of them scaled down toward 0.
func (f function) each(visit func(x float64)) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 20_000 {
		x := f.low + float64(r.Float64()*(f.high-f.low))
		visit(math.Ldexp(x, -r.IntN(60)*(i%2)))
	}
}

func TestAgreesWithPackageMath(t *testing.T) {
	for _, f := range functions() {
		f.each(func(x float64) {
			got, want := f.ours(x), f.peer(x)
			place := math.Nextafter(math.Abs(want), math.Inf(1)) - math.Abs(want)
			if !(math.Abs(got-want) <= f.places*place) {
				t.Fatalf("%s(%v) = %v, want %v", f.name, x, got, want)
			}
		})
	}
}

func same(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func TestSpecialValues(t *testing.T) {
	special := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), -1e300}
	for _, x := range special {
		for _, f := range functions()[:6] {
			if got, want := f.ours(x), f.peer(x); !same(got, want) {
				t.Errorf("%s(%v) = %v, want %v", f.name, x, got, want)
			}
		}
		for _, y := range append([]float64{1, -1, 2, -3, 0.5}, special...) {
			if got, want := Pow(y, x), math.Pow(y, x); !same(got, want) {
				t.Errorf("Pow(%v, %v) = %v, want %v", y, x, got, want)
			}
		}
	}
	if got := Exp(-745); got != math.SmallestNonzeroFloat64 {
		t.Errorf("Exp(-745) = %v, want the smallest subnormal number", got)
	}
}

func TestPowersThatFitAreExact(t *testing.T) {
	for x := -40.0; x <= 40; x++ {
		for y, want := 0.0, 1.0; math.Abs(want) < 1<<53 && y < 60; y, want = y+1, want*x {
			if got := Pow(x, y); got != want {
				t.Errorf("Pow(%v, %v) = %v, want %v", x, y, got, want)
			}
		}
	}
}

func TestSameBitsOnEveryArchitecture(t *testing.T) {
	hash := fnv.New64a()
	for _, f := range functions() {
		f.each(func(x float64) { hash.Write(binary.LittleEndian.AppendUint64(nil, math.Float64bits(f.ours(x)))) })
	}
	if got, want := hash.Sum64(), uint64(0x32fb8c00c81bb5ff); got != want {
		t.Errorf("the results hash to %#x, want %#x", got, want)
	}
}

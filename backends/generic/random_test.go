package generic_test

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/random"
	"github.com/opkit/opkit/meta"
)

const sampleSeed = 20110917

// sample runs a random op for n elements, and gives its real numbers or parts.
func sample(t *testing.T, op string, dtype attr.DataType, n int, args arguments) []float64 {
	t.Helper()
	args["shape"], args["dtype"], args["seed"] = n, dtype, sampleSeed
	out := runCore(t, op, args)
	var values []float64
	for i := range n {
		z := attr.ScalarAt(dtype, out.Data, i).Complex()
		if values = append(values, real(z)); dtype.IsComplex() {
			values = append(values, imag(z))
		}
	}
	return values
}

func streamWords(n int) []uint32 {
	words := make([]uint32, n)
	random.Philox(words, sampleSeed, 0, 0)
	return words
}

// The formulas are those of docs/random.md, in float64 with package math.
func TestFloatsFollowTheirDefinitions(t *testing.T) {
	const n = 1 << 15
	words := streamWords(2 * n)
	for _, format := range []struct {
		dtype               attr.DataType
		epsilon             float64
		bits, top, logsBits int
		draw                func(i int) uint64
	}{
		{attr.Float32, 0x1p-23, 32, 24, 31, func(i int) uint64 { return uint64(words[i]) }},
		{attr.Float64, 0x1p-52, 64, 52, 52, func(i int) uint64 { return uint64(words[2*i+1])<<32 | uint64(words[2*i]) }},
	} {
		fraction := func(i, top int, offset float64) float64 {
			return math.Ldexp(float64(format.draw(i)>>(format.bits-top))+offset, -top)
		}
		signed := func(i int) float64 { return 2*fraction(i, format.top, 0.5) - 1 }
		for op, want := range map[string]func(i int) float64{
			"uniform": func(i int) float64 { return 2*fraction(i, format.top, 0) - 1 },
			"gaussian": func(i int) float64 {
				u := fraction(i&^1, format.logsBits, 0.5)
				if format.dtype == attr.Float32 {
					u = float64(float32(format.draw(i&^1)>>1)+0.5) / (1 << 31)
				}
				sin, cos := math.Sincos(math.Pi / 2 * signed(i|1))
				return math.Sqrt(-2*math.Log(u)) * [2]float64{cos * (1 - 2*float64(format.draw(i|1)&1)), sin}[i%2]
			},
			"truncated_gaussian_random": func(i int) float64 { return math.Sqrt2 * math.Erfinv(math.Erf(math.Sqrt2)*signed(i)) },
		} {
			for i, got := range sample(t, op, format.dtype, n, arguments{}) {
				if w := want(i); !(math.Abs(got-w) <= 4*format.epsilon*max(1, math.Abs(w))) {
					t.Errorf("%s %v: element %d is %v, want %v", op, format.dtype, i, got, w)
					break
				}
			}
		}
	}
}

func TestRandintFollowsItsDefinition(t *testing.T) {
	const n = 4096
	words := streamWords(2 * n)
	for _, span := range []uint64{1000, 1<<24 - 65280, 3e9, 3 << 61} {
		got := attr.Elements[int64](runCore(t, "randint", arguments{"low": -5, "high": span - 5, "shape": n, "seed": sampleSeed}).Data)
		refused, kept := 0, 0
		for i := range got {
			value, rest := bits.Mul64(uint64(words[2*i+1])<<32|uint64(words[2*i]), span)
			uneven := -span % span
			if span <= 1<<24 {
				value, rest, uneven = uint64(words[i])*span>>32, uint64(words[i])*span%(1<<32), 1<<32%span
			}
			switch same := got[i] == int64(value)-5; {
			case rest >= uneven && !same:
				t.Fatalf("span %d: element %d is %d, want %d", span, i, got[i], int64(value)-5)
			case rest < uneven && same:
				kept++
			case rest < uneven:
				refused++
			}
		}
		if expectRefusals := span != 1000 && span != 3e9; kept > 0 || expectRefusals != (refused > 0) {
			t.Errorf("span %d: %d uneven draws were replaced, and %d kept", span, refused, kept)
		}
	}
}

func normalCDF(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }

func TestDistributions(t *testing.T) {
	const n, truncatedStd = 1 << 16, 0.8796256610342398
	for _, d := range []struct {
		op        string
		dtypes    []attr.DataType
		args      arguments
		mean, std float64
		cdf       func(x float64) float64
	}{
		{"uniform", []attr.DataType{attr.Float16, attr.Float32, attr.Float64}, arguments{"min": -2, "max": 6}, 2, 8 / math.Sqrt(12),
			func(x float64) float64 { return (x + 2) / 8 }},
		{"gaussian", []attr.DataType{attr.Float16, attr.Float32, attr.Float64}, arguments{"mean": 1, "std": 3}, 1, 3,
			func(x float64) float64 { return normalCDF((x - 1) / 3) }},
		{"gaussian", meta.Complexes.List(), arguments{"mean": 1, "std": 3}, 1, 3 / math.Sqrt2,
			func(x float64) float64 { return normalCDF((x - 1) / 3 * math.Sqrt2) }},
		{"truncated_gaussian_random", []attr.DataType{attr.Float16, attr.Float32, attr.Float64}, arguments{"mean": 1, "std": 3}, 1, 3 * truncatedStd,
			func(x float64) float64 { return (normalCDF((x-1)/3) - normalCDF(-2)) / math.Erf(math.Sqrt2) }},
	} {
		for _, dtype := range d.dtypes {
			t.Run(fmt.Sprint(d.op, "/", dtype), func(t *testing.T) {
				t.Parallel()
				x := sample(t, d.op, dtype, n, maps.Clone(d.args))
				count := float64(len(x))
				var mean, variance, neighbours, distance float64
				for i, v := range x {
					z, next := (v-d.mean)/d.std, (x[(i+1)%len(x)]-d.mean)/d.std
					mean, variance, neighbours = mean+z/count, variance+z*z/count, neighbours+z*next/count
				}
				// Four standard errors, which chance exceeds once in 16,000 times.
				if limit := 4 / math.Sqrt(count); !(math.Abs(mean) < limit && math.Abs(variance-1) < limit*math.Sqrt2 && math.Abs(neighbours) < limit) {
					t.Errorf("standardised, the mean is %g, the variance %g and the correlation of neighbours %g", mean, variance, neighbours)
				}
				slices.Sort(x)
				for i, v := range x {
					distance = max(distance, d.cdf(v)-float64(i)/count, float64(i+1)/count-d.cdf(v))
				}
				if statistic := distance * math.Sqrt(count); !(statistic < 2.23) { // once in 10,000 times
					t.Errorf("the Kolmogorov-Smirnov statistic is %.2f", statistic)
				}
			})
		}
	}
}

func TestGaussianTails(t *testing.T) {
	n := 1 << 23
	if testing.Short() {
		n = 1 << 20
	}
	limits := []float32{3, 3.5, 4, 4.5}
	var beyond [2][4]float64 // by sign and limit
	for _, v := range attr.Elements[float32](runCore(t, "gaussian", arguments{"shape": n, "seed": sampleSeed}).Data) {
		for i := 0; i < len(limits) && max(v, -v) > limits[i]; i++ {
			beyond[math.Float32bits(v)>>31][i]++
		}
	}
	for sign, counts := range beyond {
		for i, got := range counts {
			if want := float64(n) * normalCDF(-float64(limits[i])); math.Abs(got-want) > 4*math.Sqrt(want) {
				t.Errorf("with sign bit %d, %v values lie beyond %v; want about %.0f", sign, got, limits[i], want)
			}
		}
	}
}

func TestValuesStayWithinTheirBoundsAfterRounding(t *testing.T) {
	const n = 1 << 14
	for _, dtype := range meta.Floats.List() {
		for _, r := range [][2]float64{{0, 1}, {-1, 0}, {0.7, 0.71}, {1000, 1008}, {-60000, 60000}, {0, 1e-7}} {
			x := sample(t, "uniform", dtype, n, arguments{"min": r[0], "max": r[1]})
			if low, high := slices.Min(x), slices.Max(x); !(r[0] <= low && low < high && high < r[1]) {
				t.Errorf("uniform %v over %v spans [%v, %v]", dtype, r, low, high)
			}
		}
		x := sample(t, "truncated_gaussian_random", dtype, n, arguments{"mean": 7.3, "std": 0.1})
		if low, high := slices.Min(x), slices.Max(x); !(7.1 <= low && low < 7.15 && 7.45 < high && high <= 7.5) {
			t.Errorf("truncated %v within 7.3 ± 0.2 spans [%v, %v]", dtype, low, high)
		}
	}
	for dtype, limit := range map[attr.DataType]float64{attr.Float32: 3e38, attr.BFloat16: 3e38, attr.Float64: 1.7e308} {
		x := sample(t, "uniform", dtype, n, arguments{"min": -limit, "max": limit})
		if slices.Sort(x); !(-limit <= x[0] && x[n/4] < -0.45*limit && x[3*n/4] > 0.45*limit && x[3*n/4] < 0.55*limit && x[n-1] < limit) {
			t.Errorf("uniform %v within ±%v has the quartiles %v, %v, %v, %v", dtype, limit, x[0], x[n/4], x[3*n/4], x[n-1])
		}
	}
}

func TestRandintIsEven(t *testing.T) {
	const n, bins = 60_000, 30
	for _, r := range []struct {
		dtype     attr.DataType
		low, span int
	}{{attr.Int8, -128, 240}, {attr.Uint16, 0, 60000}, {attr.Int32, -7, 15 << 20}, {attr.Int64, 0, 3e9}, {attr.Uint32, 0, 3e9}, {attr.Int64, -1 << 63, 15 << 59}} {
		out := runCore(t, "randint", arguments{"low": r.low, "high": r.low + r.span, "shape": n, "dtype": r.dtype, "seed": sampleSeed})
		var counts [2][bins]float64 // by the leading digit, and by the last
		for i := range n {
			v, _ := attr.ScalarAt(r.dtype, out.Data, i).Int()
			if v < r.low || v >= r.low+r.span {
				t.Fatalf("%+v: got %d", r, v)
			}
			counts[0][(v-r.low)/(r.span/bins)]++
			counts[1][(v-r.low)%bins]++
		}
		for _, counts := range counts {
			chiSquare := 0.0
			for _, count := range counts {
				chiSquare += (count - n/bins) * (count - n/bins) / (n / bins)
			}
			if chiSquare > 66.2 { // once in 10,000 times
				t.Errorf("%+v: a chi-square of %.0f for %v", r, chiSquare, counts)
			}
		}
	}
}

func TestRandpermIsOnePermutationInEveryDType(t *testing.T) {
	for dtype, n := range map[attr.DataType]int{
		attr.Int8: 128, attr.Uint8: 256, attr.BFloat16: 257, attr.Float16: 2049, attr.Int16: 1 << 15, attr.Uint16: 1 << 16,
		attr.Int32: 0, attr.Uint32: 1, attr.Uint64: 4097, attr.Float32: 50_001, attr.Float64: 9000,
	} {
		want := runCore(t, "randperm", arguments{"n": n, "seed": sampleSeed})
		got := runCore(t, "cast", arguments{"dtype": attr.Int64}, runCore(t, "randperm", arguments{"n": n, "dtype": dtype, "seed": sampleSeed}))
		if !slices.Equal(got.Data, want.Data) {
			t.Errorf("%v gives another order than int64", dtype)
		}
		for i, v := range slices.Sorted(slices.Values(attr.Elements[int64](want.Data))) {
			if v != int64(i) {
				t.Fatalf("n=%d: sorted, element %d is %d", n, i, v)
			}
		}
	}
}

// Users rely on a seed giving the same values on every architecture and in every release.
func TestSeedsKeepTheirValues(t *testing.T) {
	for _, pinned := range []struct {
		op    string
		dtype attr.DataType
		args  arguments
		want  uint32
	}{
		{"uniform", attr.Float32, arguments{"shape": 9999, "min": 0.3, "max": 7}, 0x70d4d7cd},
		{"uniform", attr.Float64, arguments{"shape": 9999, "min": 0.3, "max": 7}, 0x900b57d6},
		{"gaussian", attr.Float32, arguments{"shape": 9999, "mean": 0.3, "std": 7}, 0x8dfb2d38},
		{"gaussian", attr.Float64, arguments{"shape": 9999, "mean": 0.3, "std": 7}, 0x12635741},
		{"truncated_gaussian_random", attr.Float32, arguments{"shape": 9999, "mean": 0.3, "std": 7}, 0x4a6e1567},
		{"truncated_gaussian_random", attr.Float64, arguments{"shape": 9999, "mean": 0.3, "std": 7}, 0xf84ef412},
		{"randint", attr.Int64, arguments{"shape": 9999, "low": 0, "high": 1<<24 - 65280}, 0xb7514f2d},
		{"randint", attr.Int64, arguments{"shape": 9999, "low": 0, "high": 3 << 61}, 0x789b80a4},
		{"randperm", attr.Int64, arguments{"n": 9999}, 0xd69d5126},
	} {
		pinned.args["dtype"], pinned.args["seed"] = pinned.dtype, sampleSeed
		if got := crc32.ChecksumIEEE(runCore(t, pinned.op, pinned.args).Data); got != pinned.want {
			t.Errorf("%s %v has the checksum %#08x, want %#08x", pinned.op, pinned.args, got, pinned.want)
		}
	}
}

// This seed's first word is 0xffffffcb, which as a fraction would round to 1.
func TestUniformNeverGivesOne(t *testing.T) {
	out := runCore(t, "uniform", arguments{"shape": 1, "min": 0, "max": 1, "seed": 54414807})
	if got := attr.Elements[float32](out.Data)[0]; got != 1-0x1p-24 {
		t.Errorf("got %v, want the last float32 below 1", got)
	}
}

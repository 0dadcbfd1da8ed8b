package pairwise

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/opkit/opkit/kernelapi"
)

// byTheRule sums groups as the package comment says, down to width elements.
func byTheRule(padded []float32, group, width int) []float32 {
	add := func(a, b []float32) []float32 {
		sum := slices.Clone(a)
		for i := range b {
			sum[i] += b[i]
		}
		return sum
	}
	groups := slices.Collect(slices.Chunk(padded, group))
	for len(groups) > 1 {
		var next [][]float32
		for pair := range slices.Chunk(groups, 2) {
			next = append(next, add(pair[0], slices.Concat(pair[1:]...)))
		}
		groups = next
	}
	sum := groups[0]
	for len(sum) > width {
		sum = add(sum[:len(sum)/2], sum[len(sum)/2:])
	}
	return sum
}

func rowByTheRule(row []float32) float32 {
	if len(row) > partLen {
		var parts []float32
		for part := range slices.Chunk(row, partLen) {
			parts = append(parts, rowByTheRule(part))
		}
		row = parts
	}
	whole := len(row) / Lanes * Lanes
	return byTheRule(slices.Concat(row[:whole], make([]float32, Lanes-len(row)%Lanes), row[whole:]), Lanes, 1)[0]
}

func random(n int) []float32 {
	r, x := rand.New(rand.NewPCG(1, uint64(n))), make([]float32, n)
	for i := range x {
		x[i] = float32(r.NormFloat64())
	}
	return x
}

// manyThreads claims a thread count, and runs the pieces last to first.
type manyThreads struct {
	kernelapi.Env
	count int
}

func (e manyThreads) Threads() int { return e.count }

func (manyThreads) Parallel(n, grain int, body func(lo, hi int)) {
	for lo := (n - 1) / grain * grain; lo >= 0; lo -= grain {
		body(lo, min(lo+grain, n))
	}
}

func summers() []*Summer[float32, float32, float32] {
	widening := Sum(Plain[float32]())
	widening.Widen = func(x, wide []float32) { copy(wide, x) }
	return []*Summer[float32, float32, float32]{Sum(Plain[float32]()), widening}
}

func TestRowsFollowTheRule(t *testing.T) {
	lengths := []int{4099, partLen, partLen + 3, 3*partLen + 77}
	for n := range 600 {
		lengths = append(lengths, n)
	}
	for _, n := range lengths {
		x := random(3 * n)
		want := []float32{rowByTheRule(x[:n]), rowByTheRule(x[n : 2*n]), rowByTheRule(x[2*n:])}
		for _, s := range summers() {
			got := make([]float32, 3)
			if s.SumRows(&kernelapi.Call{}, x, got); !slices.Equal(got, want) {
				t.Fatalf("rows of %d: got %v, want %v", n, got, want)
			}
		}
	}
}

func TestColumnsFollowTheRule(t *testing.T) {
	for _, dims := range [][3]int{
		{1, 0, 3}, {1, 1, 1}, {5, 3, 2}, {2, 1000, 3}, {1, 77, 255}, {3, 23, 256}, {1, 3, 50001},
		{1, 700001, 2}, {2, 301, 2100}, {1, 4097, 300}, {1, 1500, 300}, {900, 9, 33},
	} {
		rows, width := dims[1], dims[2]
		x, stride := random(dims[0]*rows*width), newShape(rows, width).stride
		var want []float32
		for i := range dims[0] {
			matrix := x[i*rows*width:][:rows*width]
			want = append(want, byTheRule(slices.Concat(matrix, make([]float32, stride-len(matrix)%stride)), stride, width)...)
		}
		for i, s := range summers() {
			got := make([]float32, len(want))
			if s.SumColumns(&kernelapi.Call{Env: manyThreads{count: 1 + 63*i}}, x, width, got); !slices.Equal(got, want) {
				t.Errorf("%v, summer %d: the sums differ", dims, i)
			}
		}
	}
}

func TestNoSumIsNegativeZero(t *testing.T) {
	s := Sum(Plain[float64]())
	for n := range 20 {
		x, out := slices.Repeat([]float64{math.Copysign(0, -1)}, n), make([]float64, 2)
		s.SumRows(&kernelapi.Call{}, x, out[:1])
		s.SumColumns(&kernelapi.Call{}, x, 1, out[1:])
		if math.Signbit(out[0]) || math.Signbit(out[1]) {
			t.Errorf("%d negative zeros sum to %v", n, out)
		}
	}
}

package pace

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/opkit/opkit/kernelapi"
)

// counter is an Env that counts the checks.
type counter struct {
	kernelapi.Env
	checks int
}

func (e *counter) Parallel(int, int, func(lo, hi int)) { e.checks++ }

func TestSpansAndChunksCoverAllWithACheckBetween(t *testing.T) {
	for n, want := range map[int]int{0: 0, 1: 0, Stride: 0, Stride + 1: 1, 3 * Stride: 2} {
		env, spanned, chunked := &counter{}, 0, 0
		for lo, hi := range Spans(&kernelapi.Call{Env: env}, n) {
			if lo != spanned || hi-lo > Stride {
				t.Fatalf("got the span from %d to %d, after %d of %d", lo, hi, spanned, n)
			}
			spanned = hi
		}
		for chunk := range Chunks(&kernelapi.Call{Env: env}, make([]byte, n)) {
			chunked += len(chunk)
		}
		if spanned != n || chunked != n || env.checks != 2*want {
			t.Errorf("of %d, spans cover %d and chunks %d, with %d checks; want %d", n, spanned, chunked, env.checks, 2*want)
		}
	}
}

func TestALongSortChecksOncePerStrideOfComparisons(t *testing.T) {
	env, comparisons, x := &counter{}, 0, rand.New(rand.NewPCG(1, 2)).Perm(2*Stride)
	SortFunc(&Meter{Call: &kernelapi.Call{Env: env}}, x, func(a, b int) int {
		comparisons++
		return cmp.Compare(a, b)
	})
	if !slices.IsSorted(x) || env.checks != comparisons/Stride {
		t.Errorf("got %d checks in %d comparisons; sorted: %v", env.checks, comparisons, slices.IsSorted(x))
	}
}

package generic_test

import (
	"math"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
)

func checkSum[T attr.Element](t *testing.T, op string, x kernelapi.Tensor, want ...T) {
	t.Helper()
	if got := kernelapi.Values[T](backendtest.Run(t, generic.New(), op, nil, x)[0]); !slices.Equal(got, want) {
		t.Errorf("%s of %v: got %v, want %v", op, x.Tensor, got, want)
	}
}

func TestSumsOfSmallMatrices(t *testing.T) {
	x := kernelapi.NewTensor([]float64{1, 2, 3, 4, 5, 9}, 2, 3)
	checkSum(t, "rowwise_sum", x, 6.0, 18)
	checkSum(t, "rowwise_mean", x, 2.0, 6)
	checkSum(t, "colwise_sum", x, 5.0, 7, 12)
	checkSum(t, "rowwise_sum", kernelapi.NewTensor([]uint8{200, 100}, 1, 2), uint8(44))
	checkSum(t, "rowwise_mean", kernelapi.NewTensor([]complex64{1 + 2i, 2 - 8i}, 1, 2), complex64(1.5-3i))
	checkSum(t, "colwise_sum", kernelapi.NewTensor([]int32{}, 0, 2), int32(0), 0)
}

func TestMeanOfNothingIsNaN(t *testing.T) {
	out := backendtest.Run(t, generic.New(), "rowwise_mean", nil, kernelapi.NewTensor([]float64{}, 1, 0))
	if got := kernelapi.Values[float64](out[0])[0]; !math.IsNaN(got) {
		t.Errorf("got %v", got)
	}
}

func TestHalfSumsRoundOnce(t *testing.T) {
	big := attr.NewF16(60000.0)
	checkSum(t, "rowwise_mean", kernelapi.NewTensor([]attr.F16{big, big, big}, 1, 3), big)
}

// A running float32 sum of ones stops at 2^24.
func TestLongSumsDoNotStall(t *testing.T) {
	if testing.Short() {
		t.Skip("needs 320 MB")
	}
	const n = 40_000_000
	ones := slices.Repeat([]float32{1}, 2*n)
	checkSum[float32](t, "colwise_sum", kernelapi.NewTensor(ones, n, 2), n, n)
	checkSum[float32](t, "rowwise_sum", kernelapi.NewTensor(ones, 2, n), n, n)
}

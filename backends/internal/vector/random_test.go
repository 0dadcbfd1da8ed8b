package vector

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/backends/internal/random"
	"github.com/opkit/opkit/backends/internal/simd"
)

// No tensor in a test is large enough to reach the counter's second word.
func TestPhiloxFarAlongAStream(t *testing.T) {
	testBackend(t)
	const seed, block = 0xfedcba9876543210, 7<<32 - 32
	got, want := make([]uint32, 256), make([]uint32, 256)
	simd.Philox(got, seed, block, 5)
	random.Philox(want, seed, block, 5)
	if !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func BenchmarkRandom(b *testing.B) {
	const shape = "shape=[4194304]"
	for _, call := range []struct {
		op, line string
		dtypes   []attr.DataType
	}{
		{"uniform", shape, []attr.DataType{attr.Float32, attr.Float64, attr.Float16}},
		{"gaussian", shape, []attr.DataType{attr.Float32, attr.Float64}},
		{"truncated_gaussian_random", shape, []attr.DataType{attr.Float32, attr.Float64}},
		{"randint", shape + " low=0 high=1000", []attr.DataType{attr.Int64, attr.Int32}},
		{"randint", shape + " low=0 high=3000000000", []attr.DataType{attr.Int64}},
		{"randperm", "n=1048576", []attr.DataType{attr.Int64}},
	} {
		for _, dtype := range call.dtypes {
			b.Run(fmt.Sprint(call.op, "/", dtype, "/", call.line), func(b *testing.B) {
				p := backendtest.Prepare(b, testBackend(b), call.op, dtype, call.line)
				p.Env = backendtest.Threads(runtime.GOMAXPROCS(0))
				for b.Loop() {
					if err := p.Run(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

package generic_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
)

// BenchmarkBesidePlainLoops times each kernel, and the loop that one would write instead.
func BenchmarkBesidePlainLoops(b *testing.B) {
	const side, shape = 2048, "shape=[2048,2048]"
	x, out, wide := make([]float32, side*side), make([]float32, side*side), make([]int64, side*(side+1))
	ints, source := attr.Elements[int32](attr.Bytes(out)), rand.New(rand.NewPCG(1, 2))
	for i := range x {
		x[i] = source.Float32()
	}
	for _, call := range []struct {
		op, line string
		dtype    attr.DataType
		plain    func()
	}{
		{"full", shape + " value=3", attr.Float32, func() {
			for i := range out {
				out[i] = 3
			}
		}},
		{"cast", "x=[2048,2048] dtype=int32", attr.Float32, func() {
			for i, v := range x {
				ints[i] = int32(v)
			}
		}},
		{"transpose", "x=[2048,2048] perm=[1,0]", attr.Float32, func() {
			for i := range out {
				out[i] = x[i%side*side+i/side]
			}
		}},
		{"transpose", "x=[1398101,3] perm=[1,0]", attr.Float32, func() {
			for i := range len(x) / 3 {
				out[i], out[len(x)/3+i], out[len(x)/3*2+i] = x[3*i], x[3*i+1], x[3*i+2]
			}
		}},
		{"transpose", "x=[3,1398101] perm=[1,0]", attr.Float32, func() {
			for i := range len(x) / 3 {
				out[3*i], out[3*i+1], out[3*i+2] = x[i], x[len(x)/3+i], x[len(x)/3*2+i]
			}
		}},
		{"rowwise_add", "x=[2048,2048] vec=[2048]", attr.Float32, func() {
			for i, v := range x {
				out[i] = v + x[i%side]
			}
		}},
		{"uniform", shape, attr.Float32, func() {
			for i := range out {
				out[i] = 2*source.Float32() - 1
			}
		}},
		{"gaussian", shape, attr.Float32, func() {
			for i := range out {
				out[i] = float32(source.NormFloat64())
			}
		}},
		{"truncated_gaussian_random", shape, attr.Float32, func() {
			for i := 0; i < len(out); {
				if z := source.NormFloat64(); math.Abs(z) <= 2 {
					out[i], i = float32(z), i+1
				}
			}
		}},
		{"randint", shape + " low=0 high=1000", attr.Int64, func() {
			for i := range out {
				wide[i] = source.Int64N(1000)
			}
		}},
		{"randperm", "n=1048576", attr.Int64, func() {
			for i := range 1 << 20 {
				j := source.IntN(i + 1)
				wide[i], wide[j] = wide[j], int64(i)
			}
		}},
	} {
		b.Run(call.op+"/"+call.line+"/plain", func(b *testing.B) {
			call.plain() // touches the memory
			for b.Loop() {
				call.plain()
			}
		})
		b.Run(call.op+"/"+call.line+"/generic", func(b *testing.B) { timeKernel(b, generic.New(), call.op, call.dtype, call.line) })
	}
}

func timeKernel(b *testing.B, backend kernelapi.Backend, op string, dtype attr.DataType, line string) {
	p := backendtest.Prepare(b, backend, op, dtype, line)
	p.Env = backendtest.Threads(runtime.GOMAXPROCS(0))
	clear(p.Out[0].Data) // touches the memory
	for b.Loop() {
		if err := p.Run(); err != nil {
			b.Fatal(err)
		}
	}
}

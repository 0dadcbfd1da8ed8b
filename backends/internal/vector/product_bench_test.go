package vector

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/kernelapi"
)

// pooledEnv runs loops on the threads that a real backend has.
type pooledEnv struct {
	kernelapi.Env
	pool *workers.Pool
}

func (e pooledEnv) Parallel(n, grain int, body func(lo, hi int)) {
	if err := e.pool.Run(workers.Loop{N: n, Grain: grain, Body: body}); err != nil {
		panic(err)
	}
}

// benchmarkWork times each line of op on GOMAXPROCS threads. In a line that ends
// with "const", the second input is a constant.
func benchmarkWork(b *testing.B, op string, lines ...string) {
	for _, line := range lines {
		b.Run(line, func(b *testing.B) {
			line, constant := strings.CutSuffix(line, " const")
			p := backendtest.Prepare(b, testBackend(b), op, attr.Float32, line)
			pool := workers.New(0)
			defer pool.Close()
			p.Env = pooledEnv{backendtest.Threads(runtime.GOMAXPROCS(0)), pool}
			if constant {
				p.In[1].Constant = 1
			}
			_ = p.Run()
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				_ = p.Run()
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2]), "median-ns")
		})
	}
}

func BenchmarkMatmul(b *testing.B) {
	benchmarkWork(b, "matmul",
		"x=[1024,1024] y=[1024,1024]", "x=[1024,1024] y=[1024,1024] transpose_x=true", "x=[1024,1024] y=[1024,1024] transpose_y=true",
		"x=[128,384] y=[384,1536]", "x=[64,64] y=[64,64]", "x=[1,4096] y=[4096,4096]", "x=[8,4096] y=[4096,4096]",
		"x=[1,384] y=[100000,384] transpose_y=true", "x=[32,384] y=[100000,384] transpose_y=true")
}

// BenchmarkLinear has the layers of MiniLM.
func BenchmarkLinear(b *testing.B) {
	for _, tokens := range []string{"16", "128", "1024"} {
		benchmarkWork(b, "linear",
			"x=["+tokens+",384] weight=[384,384] bias=[384] const",
			"x=["+tokens+",384] weight=[384,1536] bias=[1536] activation=gelu const",
			"x=["+tokens+",1536] weight=[1536,384] bias=[384] const")
	}
}

func BenchmarkAttention(b *testing.B) {
	for _, dims := range []string{"[1,16,12,32]", "[1,128,12,32]", "[8,128,12,32]"} {
		benchmarkWork(b, "attention", "q="+dims+" k="+dims+" v="+dims)
	}
	benchmarkWork(b, "attention",
		"q=[1,2048,16,64] k=[1,2048,16,64] v=[1,2048,16,64] causal=true", "q=[1,1,16,64] k=[1,2048,16,64] v=[1,2048,16,64]")
}

func BenchmarkRecurrent(b *testing.B) {
	benchmarkWork(b, "lstm", "x=[100,1,512] weight=[512,128]~-0.05..0.05 const", "x=[50,32,1024] weight=[1024,256]~-0.05..0.05 const")
	benchmarkWork(b, "gru", "x=[100,1,1536] weight=[1536,512]~-0.03..0.03 const")
}

package conv

import (
	"fmt"
	"runtime"
	"slices"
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

// benchmark times a call with constant filters on GOMAXPROCS threads.
func benchmark(b *testing.B, op, line string, multiplyAdds int) {
	p := backendtest.Prepare(b, testBackend(b), op, attr.Float32, line)
	pool := workers.New(0)
	defer pool.Close()
	p.Env = pooledEnv{backendtest.Threads(runtime.GOMAXPROCS(0)), pool}
	holdConstant(p)
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		_ = p.Run()
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	median := float64(times[len(times)/2])
	b.ReportMetric(median, "median-ns")
	if multiplyAdds > 0 {
		b.ReportMetric(2*float64(multiplyAdds)/median, "GFLOPS")
	}
}

// BenchmarkConvolution has a few layers of each kind.
func BenchmarkConvolution(b *testing.B) {
	type sizes struct{ height, width, in, out, taps, stride int }
	for _, kind := range []struct {
		name   string
		layers []sizes
	}{
		{"first", []sizes{{224, 224, 3, 64, 7, 2}, {224, 224, 3, 16, 3, 2}}},
		{"pointwise", []sizes{
			{112, 112, 16, 64, 1, 1}, {56, 56, 72, 24, 1, 1}, {56, 56, 64, 256, 1, 1}, {56, 56, 256, 64, 1, 1}, {28, 28, 512, 128, 1, 1}, {14, 14, 112, 672, 1, 1},
			{14, 14, 1024, 256, 1, 1}, {7, 7, 512, 2048, 1, 1}, {7, 7, 2048, 512, 1, 1}, {1, 1, 960, 240, 1, 1}, {1, 1, 16, 16, 1, 1}, {28, 28, 58, 58, 1, 1}, {128, 128, 64, 2, 1, 1},
		}},
		{"strided", []sizes{{56, 56, 64, 128, 3, 2}, {14, 14, 512, 512, 3, 2}, {56, 56, 256, 512, 1, 2}}},
		{"square", []sizes{{56, 56, 64, 64, 3, 1}, {28, 28, 128, 128, 3, 1}, {14, 14, 256, 256, 3, 1}, {7, 7, 512, 512, 3, 1}, {104, 136, 96, 24, 3, 1}, {160, 160, 32, 32, 3, 1}}},
		{"line", []sizes{{1, 28672, 32, 32, 3, 1}, {1, 28672, 32, 32, 7, 1}, {1, 7168, 64, 64, 5, 1}, {1, 112, 192, 384, 5, 1}, {1, 41, 768, 192, 3, 1}, {1, 4, 128, 128, 3, 1}, {1, 28672, 32, 1, 7, 1}}},
		{"depthwise", []sizes{
			{112, 112, 16, 16, 3, 1}, {112, 112, 64, 64, 3, 2}, {56, 56, 72, 72, 3, 1}, {28, 28, 120, 120, 5, 1}, {14, 14, 672, 672, 3, 1},
			{7, 7, 960, 960, 5, 1}, {56, 56, 96, 96, 7, 1}, {1, 500, 256, 256, 31, 1},
		}},
		{"transposed", []sizes{{1, 896, 128, 64, 16, 8}, {1, 7168, 64, 32, 8, 4}, {104, 136, 24, 24, 2, 2}, {208, 272, 24, 1, 2, 2}, {16, 16, 256, 128, 4, 2}}},
	} {
		for _, s := range kind.layers {
			l := layer{count: 1, height: s.height, width: s.width, groups: 1, in: s.in, out: s.out, gap: [2]int{1, 1}}
			l.taps, l.stride = [2]int{min(s.taps, s.height), s.taps}, [2]int{min(s.stride, s.height), s.stride}
			op, extra, pad, pixels := "fused_conv2d", " formula=relu(x0)", s.taps/2, s.height*s.width/l.stride[0]/l.stride[1]
			switch kind.name {
			case "depthwise":
				l.groups, l.in, l.out = l.in, 1, 1
			case "transposed":
				op, extra, pad, pixels = "conv2d_transpose", "", (s.taps-s.stride)/2, s.height*s.width
			}
			if l.pads = [4]int{pad, pad, pad, pad}; s.height == 1 {
				l.pads[0], l.pads[1] = 0, 0
			}
			for layout, interleaved := range []bool{false, true} {
				b.Run(fmt.Sprintf("%s/%s/%v", []string{"NCHW", "NHWC"}[layout], kind.name, s), func(b *testing.B) {
					benchmark(b, op, fmt.Sprintf("%s bias=[%d]%s", l.line(op, interleaved), s.out, extra), pixels*l.in*s.out*l.taps[0]*l.taps[1])
				})
			}
		}
	}
}

func BenchmarkOthers(b *testing.B) {
	for layout, image := range map[string]string{"NCHW": "x=[1,64,112,112]", "NHWC": "x=[1,112,112,64]@NHWC"} {
		axes := map[string]string{"NCHW": "2,3", "NHWC": "1,2"}[layout]
		for _, call := range [][2]string{
			{"pool2d", "pooling_type=max kernel_size=3 strides=2 paddings=1"},
			{"pool2d", "pooling_type=avg global_pooling=true"},
			{"batch_norm", "mean=[64] variance=[64]~positive"},
			{"interpolate", "out_size=224,224 axes=" + axes},
			{"interpolate", "out_size=224,224 interp_method=linear axes=" + axes},
		} {
			b.Run(layout+"/"+call[0]+"/"+call[1], func(b *testing.B) { benchmark(b, call[0], image+" "+call[1], 0) })
		}
	}
}

// Package conv holds the vector kernels for images: convolutions, pooling, interpolate and batch_norm.
//
// A job cuts the output into boxes, and has a method compute each from interleaved channels.
// Planar images are interleaved a box at a time. How a sum is ordered depends on the shapes
// of one image and the filters alone, so the bits are the same in both layouts.
package conv

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// Kernels returns the kernels for float32, and most of them for half precision too.
func Kernels(isa simd.ISA) (kernels []kernelapi.Kernel) {
	o := &ops{isa: isa}
	add := func(k kernelapi.Kernel, halves ...attr.DataType) {
		k.DType = attr.Float32
		kernels = append(kernels, k)
		for _, dtype := range halves {
			kernels = append(kernels, o.inHalves(dtype, k))
		}
	}
	halves := []attr.DataType{attr.Float16, attr.BFloat16}
	add(kernelapi.Kernel{Op: "interpolate", Run: o.interpolate, Accept: acceptInterpolate}, halves...)
	for _, layout := range []attr.Layout{attr.NCHW, attr.NHWC} {
		for _, op := range []string{"conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"} {
			add(kernelapi.Kernel{Op: op, Layout: layout, Run: o.convolve, Pack: o.pack, Accept: acceptConv}, halves...)
		}
		add(kernelapi.Kernel{Op: "fused_conv2d", Layout: layout, Run: o.convolve, Pack: o.pack, Accept: acceptConv})
		add(kernelapi.Kernel{Op: "pool2d", Layout: layout, Run: o.pool, Accept: acceptPool, Extensions: []string{"oversized_window"}}, halves...)
		add(kernelapi.Kernel{Op: "batch_norm", Layout: layout, Run: o.batchNorm})
	}
	return kernels
}

// ops keeps the kernels' working memory between calls.
type ops struct {
	isa            simd.ISA
	unit           *gemm.PairUnit // nil unless the precision is reduced
	convolutions   scratch.Objects[convolution]
	poolings       scratch.Objects[pooling]
	interpolations scratch.Objects[interpolation]
	norms          scratch.Objects[normalisation]
	widenings      scratch.Objects[widening]
	workspaces     scratch.Objects[workspace]
}

const (
	// pieceLen elements are worth a thread, in a loop that does little with each.
	pieceLen = 16 << 10
	// lineLen elements fill a line of the cache, and the widest vector.
	lineLen = 16
)

func floats(t kernelapi.Tensor) []float32 { return kernelapi.Values[float32](t) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, b int) int { return ceilDiv(a, b) * b }

// spaced rounds a stride up to an odd number of lines, so that its multiples spread over the cache.
func spaced(n int) int { return roundUp(n, lineLen) | lineLen }

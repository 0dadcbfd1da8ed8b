// Package conv holds the vector kernels for images: conv2d, pool2d and
// batch_norm. Each gives the same bits in NCHW and in NHWC.
package conv

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// Kernels returns the kernels for float32, in both layouts.
func Kernels(multiplier *gemm.Multiplier) []kernelapi.Kernel {
	o := &ops{gemm: multiplier}
	var kernels []kernelapi.Kernel
	for _, layout := range []attr.Layout{attr.NCHW, attr.NHWC} {
		kernels = append(kernels,
			kernelapi.Kernel{Op: "conv2d", DType: attr.Float32, Layout: layout, Run: o.conv2d, Pack: o.packFilters, Accept: acceptConv},
			kernelapi.Kernel{Op: "pool2d", DType: attr.Float32, Layout: layout, Run: o.pool2d, Accept: acceptPool, Extensions: []string{"oversized_window"}},
			kernelapi.Kernel{Op: "batch_norm", DType: attr.Float32, Layout: layout, Run: o.batchNorm},
		)
	}
	return kernels
}

// ops keeps the kernels' working memory between calls.
type ops struct {
	gemm       *gemm.Multiplier
	convs      scratch.Objects[convolution]
	slides     scratch.Objects[slide]
	norms      scratch.Objects[normalisation]
	workspaces scratch.Objects[workspace]
}

// pieceLen elements are worth a thread, in a loop that does little with each.
const pieceLen = 16 << 10

func floats(t kernelapi.Tensor) []float32 { return kernelapi.Values[float32](t) }

// images are a rank-4 tensor's dims, by their meaning.
type images struct {
	count, channels, height, width int
	interleaved                    bool // NHWC
}

func imagesOf(c *kernelapi.Call, t kernelapi.Tensor) images {
	d := t.Dims
	if c.Attrs.Layout("data_format") == attr.NHWC {
		return images{d[0], d[3], d[1], d[2], true}
	}
	return images{d[0], d[1], d[2], d[3], false}
}

func (im images) pixels() int { return im.height * im.width }

// size counts the elements of one image.
func (im images) size() int { return im.channels * im.pixels() }

// steps are the distances between neighbours.
type steps struct{ image, channel, row, pixel int }

func (im images) steps() steps {
	if im.interleaved {
		return steps{im.size(), 1, im.width * im.channels, im.channels}
	}
	return steps{im.size(), im.pixels(), im.width, 1}
}

// An axis is how a window moves down or across an image.
type axis struct {
	size, places           int // of the input and the output
	taps, stride, dilation int
	before, after          int // padding
}

// axesOf returns the axes of a window with these taps, down and then across.
func axesOf(c *kernelapi.Call, taps, dilations []int) (down, across axis) {
	in, out := imagesOf(c, c.In[0]), imagesOf(c, c.Out[0])
	strides, pads := c.Attrs.Ints("strides"), c.Attrs.Ints("paddings")
	return axis{in.height, out.height, taps[0], strides[0], dilations[0], pads[0], pads[1]},
		axis{in.width, out.width, taps[1], strides[1], dilations[1], pads[2], pads[3]}
}

// reach is the length that so many consecutive windows cover.
func (a axis) reach(places int) int { return (places-1)*a.stride + (a.taps-1)*a.dilation + 1 }

// padded reports whether any window leaves the image.
func (a axis) padded() bool { return a.before > 0 || a.reach(a.places) > a.size }

package conv

import (
	"errors"
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A convolution is a matrix product whose rows are the output's pixels and whose
// columns are the filters. Patches are never written out: the micro-kernel finds
// an element by adding an offset for its pixel to one for its tap.

const (
	// The input is padded a band at a time, of about so many elements and at most
	// so many output pixels.
	bandLen    = 2 << 20
	bandPixels = 64 << 10
	// The least band, for one row of output, may be larger, up to this.
	largestBand = 32 << 20
)

func acceptConv(c *kernelapi.Call) error {
	in := imagesOf(c, c.In[0])
	down, across := convAxes(c)
	switch {
	case in.size() == 0:
		return errors.New("the images are empty")
	case in.size() > math.MaxInt32:
		return errors.New("an image has 2^31 elements or more")
	case float64(down.reach(1))*float64(across.reach(across.places))*float64(in.channels) > largestBand:
		return errors.New("the padded input under one row of output is too large")
	}
	return nil
}

func convAxes(c *kernelapi.Call) (down, across axis) {
	return axesOf(c, c.In[1].Dims[2:], c.Attrs.Ints("dilations"))
}

type convolution struct {
	band
	padded         scratch.Floats
	rowAt, depthAt []int32
	body           func(lo, hi int) // band.pad, bound once so that no call allocates
}

// A band is the input under some rows of output, in some images.
type band struct {
	in           images
	down, across axis
	from, to     []float32 // from the first image on, and padded
	top, rows    int       // of the input, where the padding's rows count too
	steps        steps     // in to
}

func (o *ops) conv2d(c *kernelapi.Call) error {
	in, out, groups := imagesOf(c, c.In[0]), imagesOf(c, c.Out[0]), c.Attrs.Int("groups")
	if len(c.Out[0].Data) == 0 {
		return nil
	}
	down, across := convAxes(c)
	if isDepthwise(c) && windowFits(down, across) && ignoresZeros(c, floats(c.In[1])) {
		o.depthwise(c, down, across)
		return nil
	}
	v := o.convs.Get()
	if v.body == nil {
		v.body = v.pad
	}
	v.band = band{in: in, down: down, across: across}
	rowLen := across.reach(across.places) * in.channels
	bandRows := min(out.height, max(1, min(bandPixels/out.width, (bandLen/rowLen-down.reach(1))/down.stride+1)))
	bandImages := max(1, bandLen/(rowLen*down.reach(bandRows)))
	for image := 0; image < in.count; image += bandImages {
		count := min(bandImages, in.count-image)
		for row := 0; row < out.height; row += bandRows {
			rows := min(bandRows, out.height-row)
			pace.Check(c)
			v.gather(c, image, count, row, rows)
			p := v.product(c, groups, count, rows)
			p.C.Data = floats(c.Out[0])[image*out.size()+row*out.steps().row:]
			o.gemm.Run(c, &p, c.In[1])
		}
	}
	v.band = band{}
	o.convs.Put(v)
	return nil
}

func isDepthwise(c *kernelapi.Call) bool {
	filters, groups := c.In[1].Dims, c.Attrs.Int("groups")
	return groups > 1 && filters[0] == groups && filters[1] == 1
}

func (o *ops) packFilters(c *kernelapi.Call) error {
	if filters := c.In[1]; len(filters.Data) > 0 && !isDepthwise(c) {
		p := gemm.Product{M: 1, N: filters.Dims[0] / c.Attrs.Int("groups"), K: filters.Len() / filters.Dims[0], RowAt: []int32{0}}
		p.B = gemm.Dense(floats(filters), p.K, p.N, true)
		o.gemm.Pack(c, &p, filters)
	}
	return nil
}

// ignoresZeros reports whether the weights are surely finite, so that leaving out
// the padding hides no NaN.
func ignoresZeros(c *kernelapi.Call, weights []float32) bool {
	const lanes = 8
	var padded [lanes]float32
	var squares float32
	meter := pace.Meter{Call: c}
	for piece := range slices.Chunk(weights, pieceLen) {
		meter.Count(len(piece))
		if len(piece) < lanes {
			copy(padded[:], piece)
			piece = padded[:]
		}
		simd.AddDotsF32(&squares, &piece[0], &piece[0], 1, 1, len(piece), 0, 0, 0)
	}
	return squares <= math.MaxFloat32
}

// gather sets to and steps for a band, which it copies only if it needs padding.
func (v *convolution) gather(c *kernelapi.Call, image, count, row, rows int) {
	v.from = floats(c.In[0])[image*v.in.size():]
	v.top, v.rows = row*v.down.stride-v.down.before, v.down.reach(rows)
	if !v.down.padded() && !v.across.padded() {
		v.steps = v.in.steps()
		v.to = v.from[v.top*v.steps.row:]
		return
	}
	padded := v.in
	padded.height, padded.width = v.rows, v.across.reach(v.across.places)
	const crowded = 128 // pixels this far apart share a few sets of the cache
	if padded.interleaved && padded.channels%crowded == 0 {
		padded.channels += gemm.PanelWidth
	}
	v.steps, v.to = padded.steps(), v.padded.Take(count*padded.size())
	if v.in.interleaved {
		c.Parallel(count*v.rows, pieceLen/v.steps.row, v.body)
	} else {
		c.Parallel(count*v.in.channels, pieceLen/v.steps.channel, v.body)
	}
}

// pad copies some rows of an interleaved band, or some planes of a planar one.
func (b *band) pad(lo, hi int) {
	in := b.in.steps()
	left, width := b.across.before, min(b.in.width, b.across.reach(b.across.places)-b.across.before)
	if b.in.interleaved {
		clear(b.to[lo*b.steps.row : hi*b.steps.row])
		for i := lo; i < hi && width > 0; i++ {
			if y := b.top + i%b.rows; y >= 0 && y < b.in.height {
				copyRows(b.to[i*b.steps.row+left*b.steps.pixel:], b.from[i/b.rows*in.image+y*in.row:], width, b.in.channels, b.steps.pixel, in.pixel)
			}
		}
		return
	}
	clear(b.to[lo*b.steps.channel : hi*b.steps.channel])
	first, end := max(b.top, 0), min(b.top+b.rows, b.in.height)
	for i := lo; i < hi && width > 0 && first < end; i++ {
		copyRows(b.to[i*b.steps.channel+(first-b.top)*b.steps.row+left:], b.from[i*in.channel+first*in.row:], end-first, width, b.steps.row, in.row)
	}
}

func copyRows(dst, src []float32, rows, n, dstStride, srcStride int) {
	if max(dstStride, srcStride) == n {
		copy(dst[:rows*n], src)
		return
	}
	for i, step := 0, gemm.CeilDiv(pieceLen, n); i < rows; i += step {
		simd.CopyRowsF32(&dst[i*dstStride], &src[i*srcStride], min(step, rows-i), n, dstStride, srcStride)
	}
}

// product describes the band's convolution, but for where its result goes.
func (v *convolution) product(c *kernelapi.Call, groups, count, rows int) gemm.Product {
	out, channels := imagesOf(c, c.Out[0]), v.in.channels/groups
	p := gemm.Product{M: rows * out.width, N: out.channels / groups, K: channels * v.down.taps * v.across.taps}
	p.B = gemm.Dense(floats(c.In[1]), p.K, p.N, true)
	p.C = gemm.Dense(nil, out.pixels(), out.channels, !out.interleaved)
	if c.In[2].Present() {
		p.Bias = floats(c.In[2])
	}
	v.index(c, channels, rows)
	p.A.Data, p.RowAt, p.DepthAt = v.to, v.rowAt, v.depthAt
	p.Repeat(gemm.Axis{Count: groups, A: channels * v.steps.channel, B: p.K * p.N, C: p.N * out.steps().channel, Bias: p.N})
	p.Repeat(gemm.Axis{Count: count, A: v.steps.image, C: out.size()})
	return p
}

// index lists the offsets of the windows, and of the taps in the filter's own order.
func (v *convolution) index(c *kernelapi.Call, channels, rows int) {
	down, across := v.down, v.across
	v.rowAt = appendGrid(c, v.rowAt[:0], rows, across.places, down.stride*v.steps.row, across.stride*v.steps.pixel)
	v.depthAt = appendGrid(c, v.depthAt[:0], down.taps, across.taps, down.dilation*v.steps.row, across.dilation*v.steps.pixel)
	taps := len(v.depthAt)
	v.depthAt = slices.Grow(v.depthAt, channels*taps)[:channels*taps]
	for lo, hi := range pace.Spans(c, len(v.depthAt)-taps) {
		for i, at := range v.depthAt[lo:hi] {
			v.depthAt[lo+i+taps] = at + int32(v.steps.channel)
		}
	}
}

func appendGrid(c *kernelapi.Call, offsets []int32, rows, cols, rowStep, colStep int) []int32 {
	offsets, meter := slices.Grow(offsets, rows*cols), pace.Meter{Call: c}
	for y := range rows {
		for lo, hi := range pace.Spans(c, cols) {
			for x := lo; x < hi; x++ {
				offsets = append(offsets, int32(y*rowStep+x*colStep))
			}
		}
		meter.Count(cols)
	}
	return offsets
}

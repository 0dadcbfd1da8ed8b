package conv

import (
	"errors"

	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// Pooling and depthwise convolution slide a window over each channel on its own,
// with channels across the lanes. Planar images are interleaved a band at a time,
// which serves every stride and the smallest plane alike. Windows are clipped to
// the image, so padding is never read.

const (
	planarChannels      = 32 // in a task
	interleavedChannels = 256
	slideBandLen        = 32 << 10  // input elements in a task, unless one row needs more
	largestWindowRows   = 128 << 10 // pixels of the input under one row of output
	callLen             = 256 << 10 // input elements in a call of the assembly, unless one window has more
)

func windowFits(down, across axis) bool {
	return min(down.reach(1), down.size)*across.size <= largestWindowRows && across.places <= largestWindowRows
}

func acceptPool(c *kernelapi.Call) error {
	if !windowFits(poolAxes(c)) {
		return errors.New("the input under one row of output is too large")
	}
	return nil
}

// poolAxes describes adaptive windows by their longest.
func poolAxes(c *kernelapi.Call) (down, across axis) {
	down, across = axesOf(c, c.Attrs.Ints("kernel_size"), []int{1, 1})
	if c.Attrs.Bool("adaptive") {
		for _, a := range [...]*axis{&down, &across} {
			a.stride = gemm.CeilDiv(a.size, a.places)
			a.taps = a.stride + 1
		}
	}
	return down, across
}

// A reduction is what becomes of a window.
type reduction int

const (
	maximum reduction = iota
	mean
	dot
)

// A span is a window along one axis, clipped to the image.
type span struct {
	first, taps int
	skipped     int // taps that come before the image
	counted     int // by a mean
}

// A run is the windows of consecutive output pixels, which differ only by a stride.
type run struct {
	span
	place, places int
}

type slide struct {
	sliding
	runs          []run
	weights, bias scratch.Floats // of a dot: a row of channels for each tap, and one more
	owner         *ops
	body          func(lo, hi int) // runTasks, bound once so that no call allocates
}

// sliding is the part of a slide that lasts for one call.
type sliding struct {
	call                *kernelapi.Call
	reduction           reduction
	adaptive, exclusive bool
	down, across        axis
	in, out             images
	x, y                []float32
	channels, rows      int // in a task
}

// A workspace holds one task's band of a planar image, interleaved.
type workspace struct{ in, out scratch.Floats }

func (o *ops) pool2d(c *kernelapi.Call) error {
	s := o.slides.Get()
	s.sliding = sliding{adaptive: c.Attrs.Bool("adaptive"), exclusive: c.Attrs.Bool("exclusive")}
	s.down, s.across = poolAxes(c)
	if c.Attrs.Text("pooling_type") == "avg" {
		s.reduction = mean
	}
	o.slide(c, s)
	return nil
}

func (o *ops) depthwise(c *kernelapi.Call, down, across axis) {
	s := o.slides.Get()
	s.sliding = sliding{reduction: dot, down: down, across: across}
	channels, taps := c.In[1].Dims[0], down.taps*across.taps
	gemm.Transpose(s.weights.Take(taps*channels), floats(c.In[1]), channels, taps, channels, taps)
	bias := s.bias.Take(channels)
	clear(bias[copy(bias, floats(c.In[2])):])
	o.slide(c, s)
}

// slide runs s and releases it.
func (o *ops) slide(c *kernelapi.Call, s *slide) {
	if s.body == nil {
		s.owner, s.body = o, s.runTasks
	}
	s.call = c
	s.in, s.out, s.x, s.y = imagesOf(c, c.In[0]), imagesOf(c, c.Out[0]), floats(c.In[0]), floats(c.Out[0])
	if len(s.y) > 0 {
		s.findRuns()
		s.channels = min(planarChannels, s.in.channels)
		if s.in.interleaved && s.windowLen()*interleavedChannels <= callLen {
			s.channels = min(interleavedChannels, s.in.channels)
		}
		rowLen := s.channels * max(s.in.width*s.down.stride, s.out.width)
		s.rows = gemm.CeilDiv(s.out.height, gemm.CeilDiv(s.out.height*rowLen, slideBandLen))
		tasks := s.in.count * gemm.CeilDiv(s.in.channels, s.channels) * gemm.CeilDiv(s.out.height, s.rows)
		c.Parallel(tasks, 4*pieceLen/(s.rows*s.out.width*s.channels*s.windowLen()), s.body)
	}
	s.sliding = sliding{}
	o.slides.Put(s)
}

// windowLen is the most pixels in a window.
func (s *sliding) windowLen() int {
	return min(s.down.taps, s.down.size) * min(s.across.taps, s.across.size)
}

func (s *sliding) spanAt(a axis, place int) span {
	if s.adaptive {
		first := place * a.size / a.places
		taps := gemm.CeilDiv((place+1)*a.size, a.places) - first
		return span{first: first, taps: taps, counted: taps}
	}
	start := place*a.stride - a.before
	skipped := gemm.CeilDiv(max(-start, 0), a.dilation)
	taps := min(a.taps, gemm.CeilDiv(max(a.size-start, 0), a.dilation)) - skipped
	switch {
	case taps <= 0:
		return span{first: min(max(start, 0), a.size-1)}
	case s.exclusive:
		return span{start + skipped*a.dilation, taps, skipped, taps}
	}
	return span{start + skipped*a.dilation, taps, skipped, min(a.taps, a.size+a.after-start)}
}

func (s *slide) findRuns() {
	s.runs = s.runs[:0]
	longest := callLen / interleavedChannels / s.windowLen()
	for place := range s.across.places {
		at := s.spanAt(s.across, place)
		if place > 0 {
			last := &s.runs[len(s.runs)-1]
			next := last.span
			if next.first += last.places * s.across.stride; next == at && last.places < longest {
				last.places++
				continue
			}
		}
		s.runs = append(s.runs, run{at, place, 1})
	}
}

// A view is some interleaved channels of an image, from row top on.
type view struct {
	data            []float32
	top, row, pixel int
}

func (v view) at(y, x int) *float32 { return &v.data[(y-v.top)*v.row+x*v.pixel] }

func (s *slide) runTasks(lo, hi int) {
	w := s.owner.workspaces.Get()
	bands, blocks := gemm.CeilDiv(s.out.height, s.rows), gemm.CeilDiv(s.in.channels, s.channels)
	in, out := s.in.steps(), s.out.steps()
	for i := lo; i < hi; i++ {
		image, channel, row := i/bands/blocks, i/bands%blocks*s.channels, i%bands*s.rows
		channels, rows := min(s.channels, s.in.channels-channel), min(s.rows, s.out.height-row)
		x, y := s.x[image*in.image+channel*in.channel:], s.y[image*out.image+channel*out.channel:]
		if s.in.interleaved {
			s.reduce(view{y, 0, out.row, out.pixel}, view{x, 0, in.row, in.pixel}, channel, channels, row, rows)
			continue
		}
		top, end := s.rowsUnder(row, rows)
		from := view{w.in.Take((end - top) * in.row * channels), top, in.row * channels, channels}
		to := view{w.out.Take(rows * out.row * channels), row, out.row * channels, channels}
		gemm.Transpose(from.data, x[top*in.row:], channels, (end-top)*in.row, channels, in.channel)
		s.reduce(to, from, channel, channels, row, rows)
		gemm.Transpose(y[row*out.row:], to.data, rows*out.row, channels, out.channel, channels)
	}
	s.owner.workspaces.Put(w)
}

// rowsUnder returns the rows of the input that some rows of output read.
func (s *sliding) rowsUnder(row, rows int) (top, end int) {
	top = s.down.size
	for y := row; y < row+rows; y++ {
		at := s.spanAt(s.down, y)
		top, end = min(top, at.first), max(end, at.first+max(at.taps-1, 0)*s.down.dilation+1)
	}
	return top, end
}

func (s *slide) reduce(to, from view, channel, channels, row, rows int) {
	step, rowStride, colStride := s.across.stride*from.pixel, s.down.dilation*from.row, s.across.dilation*from.pixel
	meter := pace.Meter{Call: s.call}
	for y := row; y < row+rows; y++ {
		down := s.spanAt(s.down, y)
		for _, r := range s.runs {
			meter.Count(r.places * down.taps * r.taps)
			dst, x := to.at(y, r.place), from.at(down.first, r.first)
			switch s.reduction {
			case maximum:
				simd.WindowMaxF32(dst, x, channels, r.places, down.taps, r.taps, to.pixel, step, rowStride, colStride)
			case mean:
				simd.WindowMeanF32(dst, x, channels, r.places, down.taps, r.taps, to.pixel, step, rowStride, colStride,
					float32(down.counted*r.counted))
			case dot:
				weights := &s.weights[(down.skipped*s.across.taps+r.skipped)*s.in.channels+channel]
				simd.WindowDotF32(dst, x, weights, &s.bias[channel], channels, r.places, down.taps, r.taps, to.pixel, step, rowStride, colStride,
					s.across.taps*s.in.channels, s.in.channels)
			}
		}
	}
}

package conv

import (
	"errors"
	"math"
	"strings"

	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

const (
	// mostTaps keeps the time for one tile short.
	mostTaps = 64 << 10
	// largestWindow elements of a planar image may be interleaved for one pixel of the output.
	largestWindow = 32 << 20
)

func acceptConv(c *kernelapi.Call) error {
	in, window := imagesOf(c, c.In[0]), 1
	for _, a := range convAxes(c) {
		window *= min(a.reach(1), a.size)
	}
	switch {
	case in.channels*in.pixels() == 0 || in.count == 0 && c.In[0].Rank() > 4:
		return errors.New("the images are empty")
	case meta.Product(c.In[1].Dims[2:]) > mostTaps:
		return errors.New("the filters have too many taps")
	case in.planar && window*in.channels > largestWindow:
		return errors.New("the input under one pixel of output is too large")
	}
	return nil
}

func isTransposed(c *kernelapi.Call) bool { return strings.HasSuffix(c.Op, "_transpose") }

func convAxes(c *kernelapi.Call) [3]axis {
	kind := sliding
	if isTransposed(c) {
		kind = spreading
	}
	return axesOf(c, c.In[1].Dims[2:], c.Attrs.Ints("dilations"), kind)
}

// A convolution is a job with filters.
type convolution struct {
	job
	finish
	isa     simd.ISA
	filters *packedFilters

	// These outlast the call.
	winograd winograd
	packer   packer
	steps    meta.Formula
	body     func(lo, hi int)
}

func (o *ops) pack(c *kernelapi.Call) error {
	if filters := c.In[1]; len(filters.Data) > 0 && filters.Constant != 0 {
		v := o.convolutions.Get()
		v.packer.filters(o, c)
		o.convolutions.Put(v)
	}
	return nil
}

func (o *ops) convolve(c *kernelapi.Call) error {
	if len(c.Out[0].Data) == 0 {
		return nil
	}
	v := o.convolutions.Get()
	if v.body == nil {
		v.isa, v.body = o.isa, v.runTasks
	}
	v.job = o.newJob(c, imagesOf(c, c.In[0]), imagesOf(c, c.Out[0]), convAxes(c), c.Attrs.Int("groups"))
	v.finish, v.filters = biasOf(c), v.packer.filters(o, c)
	fused, poisonous := c.Op == "fused_conv2d", v.filters.nonFinite.Load() && (v.deep.padded() || v.down.padded() || v.across.padded())
	var rest *formula.Program
	if fused && (poisonous || !v.takeFormula()) {
		rest = formula.After(o.isa, c.Attrs.Text("formula"), &c.Out[0], c.In[3:], formula.Bias{})
		defer rest.Release()
	}
	if !poisonous {
		v.formula = rest
	}
	m := v.choose(fused && !poisonous)
	for ; len(v.y) > 0; v.x, v.y = v.x[v.in.len():], v.y[v.out.len():] { // once, or for each volume
		if v.run(m, v.body); poisonous {
			v.poison(rest)
		}
	}
	v.job, v.finish, v.filters = job{}, finish{}, nil
	o.convolutions.Put(v)
	return nil
}

func (v *convolution) choose(mayTransform bool) method {
	switch {
	case v.filters.inPairs:
		return reduced{v}
	case v.filters.depthwise:
		return depthwise{v}
	case mayTransform && v.winograd.suits(v):
		return &v.winograd
	}
	return direct{v}
}

// poison makes up for the padding that the methods leave out: a zero times a weight that is not finite
// is NaN. It then applies the formula, if there is one.
func (v *convolution) poison(rest *formula.Program) {
	c, f, meter := v.call, v.filters, pace.Meter{Call: v.call}
	y, weights := view{data: v.y, steps: v.out.steps()}, v.packer.caster.widen(v.isa, c, c.In[1])
	for i := range v.out.channels * f.taps {
		filter, tap, finite := i/f.taps, i%f.taps, true
		for channel := range f.channels {
			finite = finite && math.Abs(float64(weights[(filter*f.channels+channel)*f.taps+tap])) <= math.MaxFloat32
		}
		meter.Count(f.channels)
		for pixel := 0; !finite && pixel < v.out.count*v.out.pixels(); pixel++ {
			image, row, col := pixel/v.out.pixels(), pixel/v.out.width%v.out.height, pixel%v.out.width
			if meter.Count(1); v.deep.misses(image, tap/v.across.taps/v.down.taps) ||
				v.down.misses(row, tap/v.across.taps%v.down.taps) || v.across.misses(col, tap%v.across.taps) {
				y.data[y.index(image, row, col, filter)] = float32(math.NaN())
			}
		}
	}
	if rest != nil {
		c.Parallel(len(y.data), pieceLen, func(lo, hi int) { rest.Apply(lo, 1, hi-lo, hi-lo) })
	}
}

// misses reports whether a tap of the window at a place lies on the padding.
func (a *axis) misses(place, tap int) bool {
	at := place*a.stride - a.before + tap*a.dilation
	return at < 0 || at >= a.size
}

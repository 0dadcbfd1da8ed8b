package conv

import (
	"errors"
	"slices"

	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/resize"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

const (
	// A float32 sum of more neighbours might miss the op's bound.
	mostNeighbours = 32
	// The blends of an axis are worked out before the threads start.
	longestResized = 1 << 20
	// An interleaved box has all the channels.
	mostResizedChannels = 64 << 10
)

// resizedAxes finds the two axes next to each other outside which nothing changes. Each is -1 if it is not needed.
func resizedAxes(c *kernelapi.Call) (down, across int, ok bool) {
	down, across = c.In[0].Rank(), -1
	for i, axis := range c.Attrs.Ints("axes") {
		if r := resize.AxisOf(c, i); !r.ChangesNothing() {
			down, across = min(down, axis), max(across, axis)
		}
	}
	if down >= across {
		down = -1
	}
	return down, across, down < 0 || down+1 == across
}

func acceptInterpolate(c *kernelapi.Call) error {
	_, across, ok := resizedAxes(c)
	switch {
	case across < 0:
		return nil
	case !ok:
		return errors.New("it resizes more than two axes, or two that are apart")
	case c.Attrs.Text("coordinate_mode") == "crop":
		return errors.New("it crops")
	case meta.Product(c.In[0].Dims[across+1:]) > mostResizedChannels:
		return errors.New("the axes after the resized ones are too long")
	}
	for i := range c.Attrs.Ints("axes") {
		if r := resize.AxisOf(c, i); r.MostWeights() > mostNeighbours || max(r.From, r.To) > min(longestResized, mostNeighbours*r.To) {
			return errors.New("an axis is too long, or shrinks too much")
		}
	}
	return nil
}

// An interpolation is a job, and its own method. It blends rows of the input into one, and then its pixels.
type interpolation struct {
	job
	rows, cols blends
	body       func(lo, hi int)
}

// blends says which pixels make each place of an axis.
type blends struct {
	windows []int     // the first and the count, for each place
	weights []float32 // most for each place
	most    int
}

func (o *ops) interpolate(c *kernelapi.Call) error {
	down, across, _ := resizedAxes(c)
	if x, y := floats(c.In[0]), floats(c.Out[0]); across < 0 || len(y) == 0 {
		c.Parallel(len(y), pieceLen, func(lo, hi int) { copy(y[lo:hi], x[lo:]) })
		return nil
	}
	p := o.interpolations.Get()
	if p.body == nil {
		p.body = p.runTasks
	}
	p.job = job{call: c, owner: o, x: floats(c.In[0]), y: floats(c.Out[0]), in: resizedImages(c.In[0].Dims, down, across), out: resizedImages(c.Out[0].Dims, down, across)}
	p.groups, p.deep, p.down, p.across = p.in.channels, copying(p.in.count), p.rows.list(c, down), p.cols.list(c, across)
	p.run(p, p.body)
	p.job = job{}
	o.interpolations.Put(p)
	return nil
}

// resizedImages takes the axes after the resized ones for channels, or if there are none those before.
func resizedImages(dims []int, down, across int) images {
	im := images{count: meta.Product(dims[:across]), channels: meta.Product(dims[across+1:]), height: 1, width: dims[across]}
	if down >= 0 {
		im.count, im.height = meta.Product(dims[:down]), dims[down]
	}
	if im.channels == 1 {
		im.count, im.channels, im.planar = 1, im.count, im.count > 1 && im.pixels() > 1
	}
	return im
}

// list sets b for one of the call's axes, or for none, and returns the axis.
func (b *blends) list(c *kernelapi.Call, of int) axis {
	a, i := axis{size: 1, places: 1, kind: listed}, slices.Index(c.Attrs.Ints("axes"), of)
	if of >= 0 {
		a.size, a.places = c.In[0].Dims[of], c.Out[0].Dims[of]
	}
	var r resize.Axis
	if b.windows, b.most = b.windows[:0], 1; i >= 0 {
		r = resize.AxisOf(c, i)
		b.most = max(r.MostWeights(), 1)
	}
	b.weights = slices.Grow(b.weights[:0], a.places*b.most)[:a.places*b.most]
	meter := pace.Meter{Call: c}
	for place := range a.places {
		var room [mostNeighbours]float64
		blend := resize.Copy(place)
		if meter.Count(1); i >= 0 && !r.ChangesNothing() {
			blend = r.Blend(&meter, place, room[:b.most])
		}
		b.windows = append(b.windows, blend.First, len(blend.Weights))
		for j, weight := range blend.Weights {
			b.weights[place*b.most+j] = float32(weight)
		}
	}
	a.taps, a.windows = b.most, b.windows
	return a
}

func (p *interpolation) tuning() tuning {
	channels := p.out.channels
	if p.in.planar || p.out.planar {
		channels = min(channels, planarChannels)
	}
	t := tuning{rowUnit: 1, leastRowUnits: 1, colUnit: 1, channelUnit: channels, pixelsPerChannel: 1, tasksPerThread: 2, mostChannels: channels}
	shrinks := ceilDiv(p.in.height, p.out.height) * ceilDiv(p.in.width, p.out.width)
	t.mostPixels, t.work = ceilDiv(windowBoxLen, channels*shrinks), 2*readWork
	return t
}

func (p *interpolation) compute(t *task) {
	isa, under, channels := p.owner.isa, p.across.under(t.cols), t.channels.len
	cols := p.cols.windows[2*t.cols.first : 2*t.cols.end()]
	for image := t.images.first; image < t.images.end(); image++ {
		for row := t.rows.first; row < t.rows.end(); row++ {
			rows := p.rows.windows[2*row:][:2]
			x := &t.from.data[t.from.index(image, rows[0], under.first, t.channels.first)]
			if rows[1] > 1 {
				blended := &t.blended.Take(under.len * channels)[0]
				isa.BlendPixelsF32(blended, x, &p.rows.weights[row*p.rows.most], rows, rows[0], under.len*channels, t.from.row, 0)
				x = blended
			}
			y := &t.to.data[t.to.index(image, row, t.cols.first, t.channels.first)]
			isa.BlendPixelsF32(y, x, &p.cols.weights[t.cols.first*p.cols.most], cols, under.first, channels, channels, p.cols.most)
		}
	}
}

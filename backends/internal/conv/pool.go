package conv

import (
	"cmp"
	"errors"

	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

const (
	// largestPool is the most pixels in a window, which one call of the assembly takes whole.
	largestPool = 128 << 10
	// A whole image of more than twice so many pixels is first reduced in parts, which threads can share. That changes results.
	partPixels = 256
)

func acceptPool(c *kernelapi.Call) error {
	axes := poolAxes(c)
	pixels := min(axes[1].taps, axes[1].size) * min(axes[2].taps, axes[2].size)
	if poolsInParts(axes) {
		pixels /= partPixels
	}
	if pixels > largestPool {
		return errors.New("the window is too large")
	}
	return nil
}

func poolAxes(c *kernelapi.Call) [3]axis {
	axes := axesOf(c, c.Attrs.Ints("kernel_size"), []int{1, 1}, sliding)
	for i := 1; i < len(axes) && c.Attrs.Bool("adaptive"); i++ {
		a := &axes[i]
		a.kind, a.stride = adaptive, ceilDiv(a.size, a.places)
		a.taps = a.stride + 1
	}
	return axes
}

func poolsInParts(axes [3]axis) bool {
	whole := func(a *axis) bool { return a.places == 1 && a.before == 0 && a.after == 0 && a.taps >= a.size }
	return whole(&axes[1]) && whole(&axes[2]) && axes[1].size*axes[2].size > 2*partPixels
}

// A pooling is a job, and its own method.
type pooling struct {
	job
	averages, exclusive bool
	divisor             int // of every average, unless it is 0
	parts               scratch.Floats
	body                func(lo, hi int)
}

func (o *ops) pool(c *kernelapi.Call) error {
	if len(c.Out[0].Data) == 0 {
		return nil
	}
	p := o.poolings.Get()
	if p.body == nil {
		p.body = p.runTasks
	}
	in, axes := imagesOf(c, c.In[0]), poolAxes(c)
	p.job = o.newJob(c, in, imagesOf(c, c.Out[0]), axes, in.channels)
	p.averages, p.exclusive, p.divisor = c.Attrs.Text("pooling_type") == "avg", c.Attrs.Bool("exclusive"), 0
	if poolsInParts(axes) {
		p.reduceParts()
	}
	p.run(p, p.body)
	p.job = job{}
	o.poolings.Put(p)
	return nil
}

// reduceParts does the first step of pooling whole images, and leaves the job set for the second.
func (p *pooling) reduceParts() {
	out, y, pixels := p.out, p.y, p.in.pixels()
	parts := images{count: out.count, channels: out.channels, height: 1, width: ceilDiv(pixels, partPixels)}
	p.in, p.out, p.y, p.divisor = p.in.asRow(false), parts, p.parts.Take(parts.len()), 1
	p.down, p.across = copying(1), axis{size: pixels, places: parts.width, taps: partPixels, stride: partPixels, dilation: 1}
	p.run(p, p.body)
	p.in, p.out, p.x, p.y, p.divisor = parts, out, p.y, y, pixels
	p.across = axis{size: parts.width, places: 1, taps: parts.width, stride: 1, dilation: 1}
}

func (p *pooling) tuning() tuning { return p.windowTuning() }

func (p *pooling) compute(t *task) {
	t.findRuns(&p.job)
	step := p.across.stride * t.from.pixel
	for image := t.images.first; image < t.images.end(); image++ {
		t.eachRun(&p.job, image, func(y, x int, rows span, cols run) {
			to, from := &t.to.data[y], &t.from.data[x]
			if p.averages {
				divisor := cmp.Or(p.divisor, p.counted(&p.down, rows)*p.counted(&p.across, cols.span))
				simd.WindowMeanF32(to, from, t.channels.len, cols.places, rows.taps, cols.taps, t.to.pixel, step, t.from.row, t.from.pixel, float32(divisor))
			} else {
				simd.WindowMaxF32(to, from, t.channels.len, cols.places, rows.taps, cols.taps, t.to.pixel, step, t.from.row, t.from.pixel)
			}
		})
	}
}

// counted is a span's share of an average's divisor.
func (p *pooling) counted(a *axis, s span) int {
	if p.exclusive || a.kind == adaptive {
		return s.taps
	}
	return min(a.taps, a.size+a.after-(s.input-s.tap))
}

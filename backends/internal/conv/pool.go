package conv

import (
	"errors"

	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// largestPool is the most pixels in a window, which one call of the assembly takes whole.
const largestPool = 128 << 10

func acceptPool(c *kernelapi.Call) error {
	if down, across := poolAxes(c); min(down.taps, down.size)*min(across.taps, across.size) > largestPool {
		return errors.New("the window is too large")
	}
	return nil
}

func poolAxes(c *kernelapi.Call) (down, across axis) {
	down, across = axesOf(c, c.Attrs.Ints("kernel_size"), []int{1, 1}, sliding)
	if c.Attrs.Bool("adaptive") {
		for _, a := range [...]*axis{&down, &across} {
			a.kind, a.stride = adaptive, ceilDiv(a.size, a.places)
			a.taps = a.stride + 1
		}
	}
	return down, across
}

// A pooling is a job, and its own method.
type pooling struct {
	job
	averages, exclusive bool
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
	down, across := poolAxes(c)
	p.job, p.averages, p.exclusive = o.newJob(c, down, across, imagesOf(c, c.In[0]).channels), c.Attrs.Text("pooling_type") == "avg", c.Attrs.Bool("exclusive")
	p.run(p, p.body)
	p.job = job{}
	o.poolings.Put(p)
	return nil
}

func (p *pooling) tuning() tuning { return p.windowTuning() }

func (p *pooling) compute(t *task) {
	t.findRuns(&p.job)
	step := p.across.stride * t.from.pixel
	for image := t.images.first; image < t.images.end(); image++ {
		t.eachRun(&p.job, image, func(y, x int, rows span, cols run) {
			to, from := &t.to.data[y], &t.from.data[x]
			if p.averages {
				simd.WindowMeanF32(to, from, t.channels.len, cols.places, rows.taps, cols.taps, t.to.pixel, step, t.from.row, t.from.pixel,
					float32(p.counted(&p.down, rows)*p.counted(&p.across, cols.span)))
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

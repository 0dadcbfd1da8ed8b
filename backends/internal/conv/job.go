package conv

import (
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// A method computes a box of the output. Both of the task's views are interleaved.
type method interface {
	tuning() tuning
	compute(t *task)
}

// A job is one call's way from the input to the output.
type job struct {
	call               *kernelapi.Call
	owner              *ops
	in, out            images
	x, y               []float32
	deep, down, across axis             // the first is that of the images, which only a 3-D window spans
	groups             int              // each channel of the output reads only its own group of the input
	formula            *formula.Program // what is left to do to each box, or nil
	method             method
	plan               plan
}

func (o *ops) newJob(c *kernelapi.Call, in, out images, axes [3]axis, groups int) job {
	j := job{call: c, owner: o, x: floats(c.In[0]), y: floats(c.Out[0]), in: in, out: out, groups: groups}
	if j.deep, j.down, j.across = axes[0], axes[1], axes[2]; j.deep.copies() && j.down.copies() && j.across.copies() {
		// All pixels are alike, so they are cut most evenly as one row.
		together := !in.planar && !out.planar || in.sliced
		j.in, j.out = in.asRow(together), out.asRow(together)
		j.deep, j.down, j.across = copying(j.in.count), copying(1), copying(j.in.width)
	}
	return j
}

// run has a method compute all of the output. body is j.runTasks, bound once so that no call allocates.
func (j *job) run(m method, body func(lo, hi int)) {
	j.method, j.plan = m, newPlan(j.out, m.tuning(), j.call.Threads())
	j.call.Parallel(j.plan.tasks(), j.plan.grain, body)
}

// A task is a box of the output that one thread computes.
type task struct {
	box
	to, from view
	meter    pace.Meter
	*workspace
}

// A workspace is the memory of a running task.
type workspace struct {
	task                           task
	staged                         [2]scratch.Floats // of planar images: the input and the output
	deepRuns, downRuns, acrossRuns []run
	patches                        []patch
	offsets                        []int
	blended                        scratch.Floats
	winograd                       winogradMemory
	reduced                        reducedMemory
}

func (j *job) runTasks(lo, hi int) {
	w := j.owner.workspaces.Get()
	x, y := view{data: j.x, steps: j.in.steps()}, view{data: j.y, steps: j.out.steps()}
	t := &w.task
	*t = task{to: y, from: x, meter: pace.Meter{Call: j.call}, workspace: w}
	for i := lo; i < hi; i++ {
		t.box = j.plan.box(i)
		if j.in.planar {
			under := j.under(t.box)
			t.from = denseView(w.staged[0].Take(under.pixels()*under.channels.len), under)
			t.move(&t.from, &x, under)
		}
		if j.out.planar {
			t.to = denseView(w.staged[1].Take(t.pixels()*t.channels.len), t.box)
		}
		j.method.compute(t)
		if j.out.planar {
			t.move(&y, &t.to, t.box)
		}
		if j.formula != nil {
			j.applyFormula(&y, t.box)
		}
	}
	*t = task{}
	j.owner.workspaces.Put(w)
}

// under returns the box of the input that one of the output reads.
func (j *job) under(b box) box {
	inGroup, outGroup := j.in.channels/j.groups, j.out.channels/j.groups
	first, end := b.channels.first/outGroup, ceilDiv(b.channels.end(), outGroup)
	return box{j.deep.under(b.images), j.down.under(b.rows), j.across.under(b.cols), interval{first * inGroup, (end - first) * inGroup}}
}

// eachStretch visits the pixels of a box that are consecutive in images of some width, by their first.
func (b box) eachStretch(width int, visit func(image, row, pixels int)) {
	rows := 1
	if b.cols.len == width {
		rows = b.rows.len
	}
	for image := b.images.first; image < b.images.end(); image++ {
		for row := b.rows.first; row < b.rows.end(); row += rows {
			visit(image, row, rows*b.cols.len)
		}
	}
}

// move copies a box between a planar view and a dense one.
func (t *task) move(dst, src *view, b box) {
	planar := src
	if src.channel == 1 {
		planar = dst
	}
	b.eachStretch(planar.row, func(image, row, pixels int) {
		for done, most := 0, ceilDiv(pace.Stride, b.channels.len); done < pixels; done += most {
			n, col := min(most, pixels-done), b.cols.first+done
			to, from := dst.data[dst.index(image, row, col, b.channels.first):], src.data[src.index(image, row, col, b.channels.first):]
			if planar == src {
				gemm.Transpose(to, from, b.channels.len, n, dst.pixel, src.channel)
			} else {
				gemm.Transpose(to, from, n, b.channels.len, dst.channel, src.pixel)
			}
			t.meter.Count(n * b.channels.len)
		}
	})
}

func (j *job) applyFormula(y *view, b box) {
	b.eachStretch(j.out.width, func(image, row, pixels int) {
		if at := y.index(image, row, b.cols.first, b.channels.first); j.out.planar {
			j.formula.Apply(at, b.channels.len, pixels, y.channel)
		} else {
			j.formula.Apply(at, pixels, b.channels.len, y.pixel)
		}
	})
}

// findRuns sets the runs that cover the task's box.
func (t *task) findRuns(j *job) {
	t.downRuns, t.acrossRuns = j.down.appendRuns(t.downRuns[:0], t.rows), j.across.appendRuns(t.acrossRuns[:0], t.cols)
}

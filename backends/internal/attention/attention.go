// Package attention is the vector kernel of the attention op. It takes the keys
// a block at a time and corrects its sums whenever a larger score turns up, so
// only a block's scores are ever in memory. Halves are widened a block at a time.
package attention

import (
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// These fix the order of summation, so changing them changes results.
const (
	keyBlock    = 128
	fewQueries  = 3 // up to this many, beyond the whole panels, are taken one by one
	leastRowDim = 8
)

const (
	lanes          = gemm.PanelWidth // queries in a panel
	taskPanels     = 32              // that share one pass over the keys, at most
	stripPanels    = 4               // that share one product, at most
	taskFloats     = 48 << 10        // their queries and sums, which should stay in the second-level cache
	taskWork       = 1 << 17         // the fewest multiply-adds that are worth a thread
	readWork       = 8               // the multiply-adds that take as long as reading an element of k or v
	tasksPerThread = 4               // so that a late or slow thread holds up little
	largestDim     = 4096            // keeps the working memory and each assembly call small
)

// Kernel returns the kernel for a format's dtype.
func Kernel[S gemm.Stored](isa simd.ISA, format *gemm.Format[S, float32]) kernelapi.Kernel {
	return kernelapi.Kernel{
		Op: "attention", DType: format.DType, Run: (&kernel[S]{Format: format, isa: isa}).run, Accept: accept,
		Extensions: []string{"grouped_heads", "causal_from_end", "heads_first"},
	}
}

func accept(c *kernelapi.Call) error {
	for _, t := range c.In[1:3] {
		if dim := t.Dims[3]; dim == 0 || dim > largestDim {
			return fmt.Errorf("a head's dim is %d, not from 1 to %d", dim, largestDim)
		}
	}
	return nil
}

type kernel[S gemm.Stored] struct {
	*gemm.Format[S, float32]
	isa        simd.ISA
	jobs       scratch.Objects[job[S]]
	workspaces scratch.Objects[workspace[S]]
}

// A problem is a call, or the part of it that is one head.
type problem[S gemm.Stored] struct {
	*kernel[S]
	q, k, v, out                 gemm.Matrix[S] // with a row for each token
	mask                         mask[S]
	queries, keys, dim, valueDim int
	ahead                        int // a causal query i sees the keys up to i + ahead
	scale                        float32
	causal                       bool

	next  [3][]S // q, k and v of the task that is likely to follow on this thread
	w     *workspace[S]
	meter pace.Meter
}

// A job is a problem that has been cut into tasks. Each is some queries of one head,
// or where there are few queries, of a bunch of heads that have the same keys.
type job[S gemm.Stored] struct {
	problem[S]
	heads, keyHeads     int
	keyHeadStep         int // in rows of k and v
	bunch               int
	byPanels            int // the queries before this one go in panels, and the rest one by one
	tasks, tasksPerHead int
	noMask              [1]S
	body                func(lo, hi int) // runTasks, bound once so that no call allocates
}

// A workspace is the memory of one running task.
type workspace[S gemm.Stored] struct {
	queries, sums, scores, terms, maskPanel scratch.Floats
	keys, values, mask, rows                gemm.Buffer[S, float32]
	softmaxes                               [taskPanels]softmax
	zeros                                   [lanes]float32
}

func (a *kernel[S]) run(c *kernelapi.Call) error {
	if len(c.Out[0].Data) == 0 || len(c.In[2].Data) == 0 {
		for zeros := range pace.Chunks(c, c.Out[0].Data) {
			clear(zeros)
		}
		return nil
	}
	j := a.jobs.Get()
	if j.body == nil {
		j.body = j.runTasks
	}
	j.describe(a, c)
	grain := j.plan(c.In[0].Dims[0], c.Threads())
	c.Parallel(j.tasks, grain, j.body)
	j.problem = problem[S]{}
	a.jobs.Put(j)
	return nil
}

func (j *job[S]) describe(a *kernel[S], c *kernelapi.Call) {
	q, v := c.In[0].Dims, c.In[2].Dims
	keys, keyStep := v[1], v[2]
	j.heads, j.keyHeads, j.keyHeadStep = q[2], v[2], 1
	if c.Attrs.Bool("heads_first") {
		keys, keyStep, j.keyHeads, j.keyHeadStep = v[2], 1, v[1], v[2]
	}
	rows := func(t *kernelapi.Tensor, step int) gemm.Matrix[S] {
		return gemm.Rows(attr.Elements[S](t.Data), step*t.Dims[3])
	}
	j.problem = problem[S]{
		kernel: a, q: rows(&c.In[0], j.heads), k: rows(&c.In[1], keyStep), v: rows(&c.In[2], keyStep), out: rows(&c.Out[0], j.heads),
		mask: mask[S]{data: j.noMask[:]}, queries: q[1], keys: keys, dim: q[3], valueDim: v[3],
		scale: float32(c.Attrs.Float("scale")), causal: c.Attrs.Bool("causal"), meter: pace.Meter{Call: c},
	}
	if c.Attrs.Bool("causal_from_end") {
		j.ahead = j.keys - j.queries
	}
	if c.In[3].Present() {
		j.mask = maskOf[S](&c.In[3])
	}
}

// plan cuts the job into tasks, grain of which are worth a thread.
func (j *job[S]) plan(batch, threads int) (grain int) {
	heads, dims := batch*j.heads, j.dim+j.valueDim
	j.byPanels, j.bunch = j.queries, 1
	if left := j.queries % lanes; left <= fewQueries && j.dim >= leastRowDim {
		j.byPanels -= left
	}
	if j.byPanels == 0 {
		for j.bunch = max(1, min(gemm.ThinRows, heads/threads)); j.heads/j.keyHeads%j.bunch != 0; {
			j.bunch--
		}
	}
	panels := gemm.CeilDiv(j.byPanels, lanes)
	most := max(j.TilePanels, min(taskPanels, taskFloats/(lanes*dims)))
	// Each task reads the keys anew, so it gets less than a strip only if a thread would otherwise be idle.
	needed, wanted := gemm.CeilDiv(threads, heads), gemm.CeilDiv(tasksPerThread*(threads-1), heads)
	j.tasksPerHead = max(1, gemm.CeilDiv(panels, most), min(panels, needed), min(panels/stripPanels, wanted))
	j.tasks = heads / j.bunch * j.tasksPerHead
	return taskWork / ((j.bunch*j.queries/j.tasksPerHead + readWork) * j.keys * dims)
}

func (j *job[S]) runTasks(lo, hi int) {
	w := j.workspaces.Get()
	for i := lo; i < hi; i++ {
		p := j.problem
		p.w, p.mask.data = w, j.maskOf(i)
		p.q.Data, p.k.Data, p.v.Data, p.out.Data = j.tensorsOf(i)
		if first, end := j.queriesOf(i); first < end {
			if i+1 < j.tasks {
				q, k, v, _ := j.tensorsOf(i + 1)
				next, _ := j.queriesOf(i + 1)
				p.next = [...][]S{q[next*j.q.Stride:], k, v}
			}
			p.attendByPanels(first, end)
		}
		for query := j.byPanels; i%j.tasksPerHead == 0 && query < j.queries; query++ {
			p.attendByRows(query, j.bunch)
		}
	}
	j.workspaces.Put(w)
}

// queriesOf returns those that a task takes in panels. The last come first, since causal ones have the most to do.
func (j *job[S]) queriesOf(task int) (first, end int) {
	part, panels := j.tasksPerHead-1-task%j.tasksPerHead, gemm.CeilDiv(j.byPanels, lanes)
	return part * panels / j.tasksPerHead * lanes, min((part+1)*panels/j.tasksPerHead*lanes, j.byPanels)
}

func (j *job[S]) headOf(task int) (batch, head int) {
	index := task / j.tasksPerHead * j.bunch
	return index / j.heads, index % j.heads
}

// tensorsOf returns the tensors from the first token of a task's head on.
func (j *job[S]) tensorsOf(task int) (q, k, v, out []S) {
	batch, head := j.headOf(task)
	query, key := batch*j.queries*j.heads+head, batch*j.keys*j.keyHeads+head/(j.heads/j.keyHeads)*j.keyHeadStep
	return j.q.Data[query*j.dim:], j.k.Data[key*j.dim:], j.v.Data[key*j.valueDim:], j.out.Data[query*j.valueDim:]
}

func (j *job[S]) maskOf(task int) []S {
	batch, head := j.headOf(task)
	return j.mask.data[batch*j.mask.batchStep+head*j.mask.headStep:]
}

// seenBy counts the keys that the queries before end can see.
func (p *problem[S]) seenBy(end int) int {
	if p.causal {
		return min(p.keys, max(end+p.ahead, 0))
	}
	return p.keys
}

// reciprocal turns the total of a query's weights into their factor, which is 0
// if it saw no key.
func reciprocal(total float32) float32 {
	if total == 0 {
		return 0
	}
	return 1 / total
}

// Package attention is the vector kernel of the attention op. It takes the keys
// a block at a time and corrects its sums whenever a larger score turns up, so
// only a block's scores are ever in memory.
package attention

import (
	"fmt"
	"slices"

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
	fewQueries  = 3 // up to this many are taken one by one
	leastRowDim = 8
)

const (
	lanes      = gemm.PanelWidth // queries in a panel
	taskPanels = 8               // that share one pass over the keys, at most
	taskWork   = 1 << 17         // the fewest multiply-adds that are worth a thread
	largestDim = 4096            // keeps the working memory and each assembly call small
)

// Kernel returns the kernel for float32.
func Kernel(isa simd.ISA) kernelapi.Kernel {
	return kernelapi.Kernel{
		Op: "attention", DType: attr.Float32, Run: (&kernel{isa: isa}).run, Accept: accept,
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

type kernel struct {
	isa        simd.ISA
	jobs       scratch.Objects[job]
	workspaces scratch.Objects[workspace]
}

// A problem is a call, or the part of it that is one head.
type problem struct {
	q, k, v, out, mask           []float32
	queries, keys, dim, valueDim int
	heads, keyHeads              int
	keyStep, keyHeadStep         int // in rows of k and v
	ahead                        int // a causal query i sees the keys up to i + ahead
	meter                        pace.Meter
	maskSteps                    [4]int // 0 along an axis where it repeats
	scale                        float32
	causal                       bool
	isa                          simd.ISA
}

// The axes of the mask.
const (
	batchAxis = iota
	headAxis
	queryAxis
	keyAxis
)

// A job is a problem that has been cut into tasks, each some queries of one head.
type job struct {
	problem
	taskQueries, tasksPerHead int
	noMask                    [1]float32
	owner                     *kernel
	body                      func(lo, hi int) // runTasks, bound once so that no call allocates
}

func (a *kernel) run(c *kernelapi.Call) error {
	q, v := c.In[0].Dims, c.In[2].Dims
	if len(c.Out[0].Data) == 0 || len(c.In[2].Data) == 0 {
		for zeros := range pace.Chunks(c, c.Out[0].Data) {
			clear(zeros)
		}
		return nil
	}
	j := a.jobs.Get()
	if j.body == nil {
		j.owner, j.body = a, j.runTasks
	}
	values := kernelapi.Values[float32]
	j.problem = problem{
		q: values(c.In[0]), k: values(c.In[1]), v: values(c.In[2]), out: values(c.Out[0]), mask: j.noMask[:],
		queries: q[1], keys: v[1], heads: q[2], keyHeads: v[2], dim: q[3], valueDim: v[3], meter: pace.Meter{Call: c},
		scale: float32(c.Attrs.Float("scale")), causal: c.Attrs.Bool("causal"), isa: a.isa,
	}
	j.keyStep, j.keyHeadStep = j.keyHeads, 1
	if c.Attrs.Bool("heads_first") {
		j.keys, j.keyHeads, j.keyStep, j.keyHeadStep = v[2], v[1], 1, v[2]
	}
	if c.Attrs.Bool("causal_from_end") {
		j.ahead = j.keys - j.queries
	}
	if mask := c.In[3]; mask.Present() {
		j.mask, j.maskSteps = values(mask), broadcastSteps(mask.Dims)
	}
	heads, panels := q[0]*j.heads, gemm.CeilDiv(j.queries, lanes)
	parts := max(gemm.CeilDiv(panels, taskPanels), gemm.CeilDiv(4*(c.Threads()-1), heads))
	j.taskQueries = gemm.CeilDiv(panels, parts) * lanes
	j.tasksPerHead = gemm.CeilDiv(j.queries, j.taskQueries)
	c.Parallel(heads*j.tasksPerHead, taskWork/(j.taskQueries*j.keys*(j.dim+j.valueDim)), j.body)
	j.problem = problem{}
	a.jobs.Put(j)
	return nil
}

func broadcastSteps(dims []int) (steps [4]int) {
	step := 1
	for i, dim := range slices.Backward(dims) {
		if dim != 1 {
			steps[len(steps)-len(dims)+i] = step
		}
		step *= dim
	}
	return steps
}

func (j *job) runTasks(lo, hi int) {
	w := j.owner.workspaces.Get()
	for i := lo; i < hi; i++ {
		head := j.head(i/j.tasksPerHead/j.heads, i/j.tasksPerHead%j.heads)
		first := i % j.tasksPerHead * j.taskQueries
		if j.queries <= fewQueries && j.dim >= leastRowDim {
			head.attendByRows(w)
		} else {
			head.attendByPanels(w, first, min(first+j.taskQueries, j.queries))
		}
	}
	j.owner.workspaces.Put(w)
}

// head moves the tensors to one head's first token.
func (p problem) head(batch, head int) problem {
	query, key := batch*p.queries*p.heads+head, batch*p.keys*p.keyHeads+head/(p.heads/p.keyHeads)*p.keyHeadStep
	p.q, p.out = p.q[query*p.dim:], p.out[query*p.valueDim:]
	p.k, p.v = p.k[key*p.dim:], p.v[key*p.valueDim:]
	p.mask = p.mask[batch*p.maskSteps[batchAxis]+head*p.maskSteps[headAxis]:]
	return p
}

// seenBy counts the keys that the queries before end can see.
func (p *problem) seenBy(end int) int {
	if p.causal {
		return min(p.keys, max(end+p.ahead, 0))
	}
	return p.keys
}

func (p *problem) maskFrom(query, key int) []float32 {
	return p.mask[query*p.maskSteps[queryAxis]+key*p.maskSteps[keyAxis]:]
}

// maskShift is the largest of a query's mask. Taking it from the mask changes no
// weight, and keeps a mask such as -10000 from rounding the scores away. A mask
// so large that it would absorb them even in float64 is left to do so.
func (p *problem) maskShift(query int) float32 {
	const piece, absorbing = 1 << 20, 1 << 53
	shift, seen := float32(lowest), p.seenBy(query+1)
	if seen == 0 {
		return 0
	}
	for mask := range slices.Chunk(p.maskFrom(query, 0)[:(seen-1)*p.maskSteps[keyAxis]+1], piece) {
		shift = max(shift, simd.PeakF32(mask))
		p.meter.Count(len(mask))
	}
	if shift > -absorbing && shift < absorbing {
		return shift
	}
	return 0
}

// A workspace is the memory of one running task.
type workspace struct {
	queries, sums, scores, mask, values, terms scratch.Floats
	softmaxes                                  [taskPanels]softmax
	zeros                                      [lanes]float32
}

// reciprocal turns the total of a query's weights into their factor, which is 0
// if it saw no key.
func reciprocal(total float32) float32 {
	if total == 0 {
		return 0
	}
	return 1 / total
}

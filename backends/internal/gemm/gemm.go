// Package gemm multiplies matrices of floats with the micro-kernels of package
// simd. It owns the blocking, the packing, the edges and the threads. Halves are
// summed as float32s, and rounded once.
//
// Each element of a product is one chain of fused multiply-adds that starts from
// its bias and runs along the depth, however the work is cut and whether or not
// B was packed. The exceptions are products of up to four rows: with a transposed
// B their dot products are summed in the lanes of 256 bits, and with a very large B
// in slabs of the depth. So the bits of a result depend on the shapes alone.
// None of this holds for a Reduced format.
package gemm

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// A Product is C = A·B + Bias, where A is M by K, B is K by N, and C is not transposed.
type Product[S Stored] struct {
	M, N, K int
	A, B, C Matrix[S]
	Bias    []S              // one for each column, or nil
	Formula *formula.Program // unless nil, it is applied to C, which is all of its output

	batch [attr.MaxRank]Axis
	axes  int
}

// An Axis repeats a product Count times, moving each operand by so many elements.
type Axis struct{ Count, A, B, C int }

// Repeat adds an axis to the batch, outside those that it has.
func (p *Product[S]) Repeat(axis Axis) {
	if axis.Count == 1 {
		return
	}
	if p.axes == 0 && !p.A.Transposed && axis == (Axis{Count: axis.Count, A: p.M * p.A.Stride, C: p.M * p.C.Stride}) {
		p.M *= axis.Count
		return
	}
	p.batch[p.axes] = axis
	p.axes++
}

// A Multiplier runs products, and keeps their working memory between calls.
// It is safe for concurrent use.
type Multiplier[S Stored, T Float] struct {
	*Format[S, T]

	jobs       scratch.Objects[job[S, T]]
	workspaces scratch.Objects[workspace[S, T]]
}

// Run computes p. b is the tensor that p.B lies in, as a run of dense matrices.
// If it is a constant, it is packed only once.
func (m *Multiplier[S, T]) Run(c *kernelapi.Call, p *Product[S], b kernelapi.Tensor) {
	j := m.begin(c, p)
	switch tasks, grain := j.plan(b); {
	case tasks == 0:
	case j.method == bySlabs:
		j.runSlabs()
	default:
		c.Parallel(tasks, grain, j.body)
	}
	m.end(j)
}

// Pack packs b if Run would. It reads no other data.
func (m *Multiplier[S, T]) Pack(c *kernelapi.Call, p *Product[S], b kernelapi.Tensor) {
	j := m.begin(c, p)
	j.plan(b)
	m.end(j)
}

func (m *Multiplier[S, T]) begin(c *kernelapi.Call, p *Product[S]) *job[S, T] {
	j := m.jobs.Get()
	if j.body == nil {
		j.Multiplier, j.body, j.packer = m, j.runTasks, j.packConstant
		j.slabBody, j.sumBody, j.pairPacker = j.multiplySlab, j.addSlabs, j.packPairs
	}
	j.Product, j.call = *p, c
	return j
}

func (m *Multiplier[S, T]) end(j *job[S, T]) {
	j.Product, j.call, j.panels, j.pairs = Product[S]{}, nil, nil, nil
	m.jobs.Put(j)
}

// A method is a way to compute a task.
type method int

const (
	byTiles method = iota
	byRows
	byDots
	bySlabs
	byPairs
	byBias // there is no depth
)

// A job is a Product that has been cut into tasks, each a rectangle of one C.
type job[S Stored, T Float] struct {
	*Multiplier[S, T]
	Product[S]
	call       *kernelapi.Call
	method     method
	rows, cols cut
	panels     []S      // all of B, if it is a packed constant
	pairs      []uint16 // the same, for a Reduced format
	slabs      int
	slabSums   scratch.Aligned[T]

	// These methods are bound once, so that no call allocates.
	body, slabBody, sumBody func(lo, hi int)
	packer, pairPacker      func() any
	constant                []S // the packer's argument
}

// A workspace is the memory of one running task.
type workspace[S Stored, T Float] struct {
	a, c, bias Buffer[S, T]
	b          scratch.Aligned[T]
	zeros      [taskCols]T
	pairs      PairBuffer
	ownPairs   scratch.Aligned[uint16]
}

func (j *job[S, T]) runTasks(lo, hi int) {
	t := j.newTask()
	for i := lo; i < hi; i++ {
		j.moveTo(&t, i)
		switch j.method {
		case byTiles:
			t.multiplyTiles()
		case byPairs:
			t.multiplyPairs()
		case byBias:
			t.repeatBias()
		default:
			t.multiplyThin(j.method)
		}
	}
	j.workspaces.Put(t.w)
}

// A task is a product of m by n, with the operands moved to its corner.
type task[S Stored, T Float] struct {
	*Format[S, T]
	w            *workspace[S, T]
	m, n, k      int
	a, b, c      Matrix[S]
	bias, panels []S
	pairs        []uint16
	formula      *formula.Program
	corner       int        // its index in the formula's output
	meter        pace.Meter // counts the elements that are read
}

func (j *job[S, T]) newTask() task[S, T] {
	return task[S, T]{
		Format: j.Format, w: j.workspaces.Get(), k: j.K, a: j.A, b: j.B, c: j.C,
		formula: j.Formula, meter: pace.Meter{Call: j.call},
	}
}

// moveTo makes t the i-th task.
func (j *job[S, T]) moveTo(t *task[S, T], i int) {
	col, n := j.cols.part(i % j.cols.parts)
	i /= j.cols.parts
	row, m := j.rows.part(i % j.rows.parts)
	i /= j.rows.parts
	var at Axis
	for _, axis := range j.batch[:j.axes] {
		index := i % axis.Count
		i /= axis.Count
		at = Axis{A: at.A + index*axis.A, B: at.B + index*axis.B, C: at.C + index*axis.C}
	}
	t.m, t.n, t.corner = m, n, at.C+j.C.offset(row, col)
	t.c.Data = j.C.Data[t.corner:]
	if j.Bias != nil {
		t.bias = j.Bias[col:]
	}
	if j.K > 0 {
		t.a.Data, t.b.Data = j.A.Data[at.A+j.A.offset(row, 0):], j.B.Data[at.B+j.B.offset(0, col):]
	}
	if j.panels != nil {
		t.panels = j.panels[(at.B/(j.K*j.N)*roundUp(j.N, j.width())+col)*j.K:]
	}
	if j.pairs != nil {
		t.pairs = j.pairs[at.B/(j.K*j.N)*PairsLen(j.K, j.N)+PairsLen(j.K, col):]
	}
}

// finish completes some rows of C. Their columns from col on are still in sums.
func (t *task[S, T]) finish(first, rows, col int, sums *Matrix[T]) {
	at := t.corner + first*t.c.Stride
	if t.formula != nil && !t.native() { // halves are rounded only once
		t.formula.ApplyToTile(viewAs[float32](sums.Data), sums.Stride, at, rows, t.n, t.c.Stride)
	}
	if col < t.n {
		t.Write(&t.w.c, t.c.From(first, col), *sums, rows, t.n-col)
	}
	if t.formula != nil && t.native() {
		t.formula.Apply(at, rows, t.n, t.c.Stride)
	}
}

func (t *task[S, T]) repeatBias() {
	for i := range t.m {
		sums := t.startFromBias(1)
		t.finish(i, 1, 0, &sums)
		t.meter.Count(t.n)
	}
}

// SplitMatrices reads dims as a batch of matrices, whose inner dim is the last
// unless swapped. A vector is a matrix with an outer dim of 1.
func SplitMatrices(dims []int, swapped bool) (batch []int, outer, inner int) {
	switch n := len(dims); {
	case n == 1:
		return nil, 1, dims[0]
	case swapped:
		return dims[:n-2], dims[n-1], dims[n-2]
	default:
		return dims[:n-2], dims[n-2], dims[n-1]
	}
}

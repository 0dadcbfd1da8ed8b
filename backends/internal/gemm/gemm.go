// Package gemm multiplies float32 matrices with the micro-kernels of package
// simd. It owns the blocking, the packing, the edges and the threads.
//
// Each element of a product is one chain of fused multiply-adds that starts from
// its bias and runs along the depth, however the work is cut and whether or not
// B was packed. The exceptions are products of up to four rows: with a transposed
// B their dot products are summed in eight lanes, and with a very large B in slabs
// of the depth. So the bits of a result depend on the shapes alone.
package gemm

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// A Matrix has its rows Stride elements apart, or its columns if it is Transposed.
type Matrix struct {
	Data       []float32
	Stride     int
	Transposed bool
}

// Dense returns a matrix of rows by cols with no gaps.
func Dense(data []float32, rows, cols int, transposed bool) Matrix {
	if transposed {
		return Matrix{data, rows, true}
	}
	return Matrix{data, cols, false}
}

// from returns the data from an element on.
func (m *Matrix) from(row, col int) []float32 {
	if m.Transposed {
		return m.Data[col*m.Stride+row:]
	}
	return m.Data[row*m.Stride+col:]
}

func (m Matrix) transposed() Matrix { return Matrix{m.Data, m.Stride, !m.Transposed} }

// A Product is C = Activation(A·B + Bias), where A is M by K and B is K by N.
type Product struct {
	M, N, K int
	A, B, C Matrix
	// If these are set, element i, p of A is A.Data[RowAt[i]+DepthAt[p]].
	RowAt, DepthAt []int32
	Bias           []float32              // one for each column, or nil
	Activation     func(dst, x []float32) // may be nil; must be for a transposed C

	batch  [attr.MaxRank]Axis
	axes   int
	panels []float32 // all of B, packed
}

// An Axis repeats a product Count times, moving each operand by so many elements.
type Axis struct{ Count, A, B, C, Bias int }

// Repeat adds an axis to the batch, outside those that it has.
func (p *Product) Repeat(axis Axis) {
	if axis.Count == 1 {
		return
	}
	stacked := p.axes == 0 && p.RowAt == nil && !p.A.Transposed && !p.C.Transposed &&
		axis == Axis{Count: axis.Count, A: p.M * p.A.Stride, C: p.M * p.C.Stride}
	if stacked {
		p.M *= axis.Count
		return
	}
	p.batch[p.axes] = axis
	p.axes++
}

// A Multiplier runs products, and keeps their working memory between calls.
// It is safe for concurrent use.
type Multiplier struct {
	ISA simd.ISA

	jobs       scratch.Objects[job]
	workspaces scratch.Objects[workspace]
}

// Run computes p. b is the tensor that p.B lies in, as a run of dense matrices.
// If it is a constant, it is packed only once.
func (m *Multiplier) Run(c *kernelapi.Call, p *Product, b kernelapi.Tensor) {
	j := m.begin(p)
	tasks, grain := j.plan(c, b)
	j.call = c
	switch {
	case tasks == 0:
	case j.slabs > 1:
		j.runSlabs(c)
	default:
		c.Parallel(tasks, grain, j.body)
	}
	m.end(j)
}

// Pack packs b if Run would. It reads no other data.
func (m *Multiplier) Pack(c *kernelapi.Call, p *Product, b kernelapi.Tensor) {
	j := m.begin(p)
	j.plan(c, b)
	m.end(j)
}

func (m *Multiplier) begin(p *Product) *job {
	j := m.jobs.Get()
	if j.body == nil {
		j.owner, j.body, j.packer = m, j.runTasks, j.packConstant
		j.slabBody, j.sumBody = j.multiplySlab, j.addSlabs
	}
	j.Product = *p
	return j
}

func (m *Multiplier) end(j *job) {
	j.Product, j.call = Product{}, nil
	m.jobs.Put(j)
}

// A method is a way to compute a task.
type method int

const (
	byPanels method = iota
	byScaledRows
	byDots
)

// A job is a Product that has been cut into tasks, each a rectangle of one C.
type job struct {
	Product
	method     method
	rows, cols cut
	owner      *Multiplier
	slabs      int
	sums       scratch.Floats // of the slabs

	// These methods are bound once, so that no call allocates.
	body, slabBody, sumBody func(lo, hi int)
	packer                  func() any
	call                    *kernelapi.Call
	constant                []float32 // the packer's argument
}

func (j *job) runTasks(lo, hi int) {
	w := j.owner.workspaces.Get()
	for i := lo; i < hi; i++ {
		t := j.task(i)
		switch j.method {
		case byPanels:
			t.multiplyPanels(w)
		case byScaledRows:
			t.addScaledRows()
		case byDots:
			t.addDots()
		}
	}
	j.owner.workspaces.Put(w)
}

// A task is a product of m by n, with the operands moved to its corner.
type task struct {
	m, n, k        int
	a, b, c        Matrix
	rowAt, depthAt []int32
	bias, panels   []float32
	activation     func(dst, x []float32)
	isa            simd.ISA
	meter          pace.Meter // counts the elements that are read
}

func (j *job) task(i int) task {
	col, n := j.cols.part(i % j.cols.parts)
	i /= j.cols.parts
	row, m := j.rows.part(i % j.rows.parts)
	i /= j.rows.parts
	var at Axis
	for _, axis := range j.batch[:j.axes] {
		index := i % axis.Count
		i /= axis.Count
		at = Axis{A: at.A + index*axis.A, B: at.B + index*axis.B, C: at.C + index*axis.C, Bias: at.Bias + index*axis.Bias}
	}
	t := task{m: m, n: n, k: j.K, a: j.A, b: j.B, c: j.C, depthAt: j.DepthAt, activation: j.Activation, isa: j.owner.ISA}
	t.meter.Call = j.call
	t.c.Data = j.C.from(row, col)[at.C:]
	if j.Bias != nil {
		t.bias = j.Bias[at.Bias+col:]
	}
	if j.K == 0 {
		return t
	}
	t.b.Data = j.B.from(0, col)[at.B:]
	if j.RowAt != nil {
		t.a.Data, t.rowAt = j.A.Data[at.A:], j.RowAt[row:]
	} else {
		t.a.Data = j.A.from(row, 0)[at.A:]
	}
	if j.panels != nil {
		t.panels = j.panels[(at.B/(j.K*j.N)*roundUp(j.N, PanelWidth)+col)*j.K:]
	}
	return t
}

// activate finishes some rows of C.
func (t *task) activate(first, rows int) {
	if t.activation == nil {
		return
	}
	for i := range rows {
		row := t.c.from(first+i, 0)[:t.n]
		t.activation(row, row)
	}
}

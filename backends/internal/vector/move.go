package vector

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(moveKernels) }

func moveKernels(machine) []kernelapi.Kernel {
	return slices.Concat(moveKernel("concat", concat), moveKernel("slice", slice), moveKernel("expand", expand))
}

// moveKernel lists an op that only moves bytes, for activations and for ids.
func moveKernel(op string, run func(*kernelapi.Call) error) (kernels []kernelapi.Kernel) {
	for _, dtype := range []attr.DataType{attr.Float32, attr.Int32, attr.Int64} {
		kernels = append(kernels, kernelapi.Kernel{Op: op, DType: dtype, Run: run, MinWork: moveMinWork})
	}
	return kernels
}

func concat(c *kernelapi.Call) error {
	out, along := c.Out[0].Data, c.Attrs.Int("axis")
	if len(out) == 0 {
		return nil
	}
	rows, at := lanes.Along(c.Out[0].Dims, along, along+1).Outer, 0
	meter := pace.Meter{Call: c}
	for i := range c.In {
		meter.Count(c.In[i].Len())
		b := box{dst: out[at:], src: c.In[i].Data, cell: len(c.In[i].Data) / rows}
		at += b.cell
		b.extend(axis{n: rows, src: b.cell, dst: len(out) / rows})
		b.move(c)
	}
	return nil
}

func slice(c *kernelapi.Call) error {
	x, starts := &c.In[0], c.Attrs.Ints("starts")
	b := box{dst: c.Out[0].Data, cell: x.DType.Size()}
	if len(b.dst) == 0 {
		return nil
	}
	first, src, dst := 0, b.cell, b.cell
	for i, end := range slices.Backward(c.Attrs.Ints("ends")) {
		n := end - starts[i]
		b.extend(axis{n, src, dst})
		first, src, dst = first+starts[i]*src, src*x.Dims[i], dst*n
	}
	b.src = x.Data[first:]
	b.move(c)
	return nil
}

func expand(c *kernelapi.Call) error {
	x, out := &c.In[0], &c.Out[0]
	b := box{dst: out.Data, src: x.Data, cell: x.DType.Size()}
	src, dst := b.cell, b.cell
	for i, n := range slices.Backward(out.Dims) {
		if own := i - (out.Rank() - x.Rank()); own >= 0 && x.Dims[own] == n {
			b.extend(axis{n, src, dst})
			src *= n
		} else {
			b.extend(axis{n, 0, dst})
		}
		dst *= n
	}
	b.move(c)
	return nil
}

// A box is a copy of cells, which are runs of bytes, along strided axes.
type box struct {
	dst, src []byte
	cell     int
	axes     [attr.MaxRank]axis // the innermost first
	depth    int
}

// extend adds an axis outside the others, or makes it part of the last.
func (b *box) extend(next axis) {
	switch last := &b.axes[max(b.depth-1, 0)]; {
	case next.n == 1:
	case b.depth == 0 && next.src == b.cell && next.dst == b.cell:
		b.cell *= next.n
	case b.depth > 0 && next.src == last.src*last.n && next.dst == last.dst*last.n:
		last.n *= next.n
	default:
		b.axes[b.depth] = next
		b.depth++
	}
}

func (b *box) move(c *kernelapi.Call) {
	m, items := boxMove{dst: b.dst, src: b.src, cell: b.cell}, 1
	add := func(a axis) {
		m.walk.Dims[m.walk.Rank], m.walk.Strides[m.walk.Rank] = a.n, [kernelapi.MaxOperands]int{a.src, a.dst}
		m.walk.Rank++
		items *= a.n
	}
	if b.cell >= longRun || b.depth == 0 { // threads may share a cell
		add(axis{b.cell, 1, 1})
		m.cell = 1
	}
	for _, a := range b.axes[:b.depth] {
		add(a)
	}
	if items*m.cell == 0 {
		return
	}
	grain := 2 * pieceBytes / m.cell
	if items <= grain {
		m.do(0, items)
		return
	}
	shared := m // only this copy goes to the heap
	c.Parallel(items, grain, shared.do)
}

// A boxMove walks a box, with the source and the destination as its two inputs.
type boxMove struct {
	dst, src []byte
	cell     int
	walk     kernelapi.Broadcast
}

func (m *boxMove) do(lo, hi int) {
	const wideCell = 256 // bytes, from which Go's copy, itself a vector loop, repays its call
	inner := axis{src: m.walk.Strides[0][0], dst: m.walk.Strides[0][1]}
	m.walk.Rows(lo, hi, func(_, n int, at [kernelapi.MaxOperands]int) {
		src, dst := m.src[at[0]:], m.dst[at[1]:]
		switch {
		case m.cell == 1:
			copy(dst[:n], src)
		case m.cell >= wideCell:
			for i := range n {
				copy(dst[i*inner.dst:][:m.cell], src[i*inner.src:])
			}
		case inner.src == 0 && (m.cell == 4 || m.cell == 8):
			words := attr.Elements[uint32](src[:m.cell])
			word := uint64(words[0]) | uint64(words[len(words)-1])<<32
			simd.Fill(dst[:n*m.cell], word, word, false)
		default:
			inner.n = n
			moveCells(dst, src, m.cell, axis{n: 1}, axis{n: 1}, inner)
		}
	})
}

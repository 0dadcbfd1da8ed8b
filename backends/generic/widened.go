package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// tileElements is the size past which a widened call is cut into tiles.
const tileElements = 2 << 20

// forFloats joins an op family's kernels for float32 and float64, and derives
// those for the half types, which follow the rules.
func forFloats(single, double []kernelapi.Kernel, rules ...tileRule) []kernelapi.Kernel {
	kernels := slices.Concat(single, double)
	for _, k := range single {
		kernels = append(kernels, widened(attr.Float16, k, tileElements, rules...), widened(attr.BFloat16, k, tileElements, rules...))
	}
	return kernels
}

// widened serves dtype with the kernel of a wider one, on copies of the tensors.
// It works tile by tile, so that no copy has more elements than limit, as far as
// the op can be cut.
func widened(dtype attr.DataType, wide kernelapi.Kernel, limit int, rules ...tileRule) kernelapi.Kernel {
	rule := ruleFor(wide.Op, rules)
	return kernelapi.Kernel{Op: wide.Op, DType: dtype, Extensions: wide.Extensions, Run: func(c *kernelapi.Call) error {
		if len(c.Out[0].Data) == 0 {
			return nil
		}
		t := newTiling(c, rule, limit*roomFor(wide.Op, c))
		copies, held := make([]kernelapi.Tensor, len(t.tensors)), make([]box, len(t.tensors))
		for i, whole := range t.tensors {
			copies[i].Tensor = whole.Clone()
			if whole.DType == dtype {
				copies[i].DType = wide.DType
			}
		}
		inner := *c
		inner.In, inner.Out = copies[:len(c.In)], copies[len(c.In):]
		for more := true; more; more = t.next() {
			for i, whole := range t.tensors {
				part, b := &copies[i], t.boxOf(i)
				if !whole.Present() || part.Data != nil && b == held[i] {
					continue
				}
				held[i] = b
				copy(part.Dims, b.dims[:])
				size := part.Len() * part.DType.Size()
				if part.Data == nil { // the first tile is as large as any
					part.Data = scratch.Make[byte](size)
				}
				if part.Data = part.Data[:size]; i < len(c.In) {
					b.eachRow(c, whole, *part, converter(whole.DType, part.DType))
				}
			}
			if err := wide.Run(&inner); err != nil {
				return err
			}
			for i, whole := range c.Out {
				convert := converter(inner.Out[i].DType, whole.DType)
				held[len(c.In)+i].eachRow(c, whole, inner.Out[i], func(whole, part []byte) { convert(part, whole) })
			}
		}
		return nil
	}}
}

// roomFor multiplies the limit for a product with a very long summed axis, so that
// a tile keeps some rows and columns: each column is widened again for every row of tiles.
func roomFor(op string, c *kernelapi.Call) int {
	const fewestRows = 16
	if op != "matmul" && op != "linear" {
		return 1
	}
	x := c.In[0]
	summed := x.Rank() - 1
	if op == "matmul" && summed > 0 && c.Attrs.Bool("transpose_x") {
		summed--
	}
	return max(1, ceilDiv(x.Dims[summed], tileElements/fewestRows))
}

// A tiling walks the output of a call in tiles, each of which is a call of its own.
type tiling struct {
	tensors []kernelapi.Tensor // the inputs, then the outputs
	whole   []int              // the dims of the first output
	tile    box                // of that output; it may overhang
	// along[axis][i] is the axis of tensor i that is cut with the output's, or is negative.
	along [attr.MaxRank][]int
}

// newTiling halves the tile, each time along the axis that takes most with it.
func newTiling(c *kernelapi.Call, rule tileRule, limit int) *tiling {
	t := &tiling{tensors: slices.Concat(c.In, c.Out), whole: c.Out[0].Dims}
	copy(t.tile.dims[:], t.whole)
	if !slices.ContainsFunc(t.tensors, func(x kernelapi.Tensor) bool { return x.Len() > limit }) {
		return t
	}
	for axis := range t.whole {
		if inputs := rule.inputAxes(c, axis); inputs != nil {
			for i, at := range inputs {
				if at >= 0 && (!c.In[i].Present() || c.In[i].Dims[at] == 1) {
					inputs[i] = uncut
				}
			}
			t.along[axis] = append(inputs, slices.Repeat([]int{axis}, len(c.Out))...)
		}
	}
	for {
		best, most := uncut, limit
		for axis := range t.whole {
			if size := t.largestAlong(axis); size > most && t.tile.dims[axis] > 1 {
				best, most = axis, size
			}
		}
		if best == uncut {
			return t
		}
		t.tile.dims[best] = ceilDiv(t.tile.dims[best], 2)
	}
}

// largestAlong is the most elements that the tile has of any tensor that is cut with the axis.
func (t *tiling) largestAlong(axis int) (size int) {
	for i, at := range t.along[axis] {
		if b := t.boxOf(i); at >= 0 {
			size = max(size, meta.Product(b.dims[:t.tensors[i].Rank()]))
		}
	}
	return size
}

// boxOf returns the part of tensor i that belongs to the tile.
func (t *tiling) boxOf(i int) (b box) {
	copy(b.dims[:], t.tensors[i].Dims)
	for axis, dim := range t.whole {
		if along := t.along[axis]; along != nil && along[i] >= 0 {
			start := t.tile.starts[axis]
			b.starts[along[i]], b.dims[along[i]] = start, min(t.tile.dims[axis], dim-start)
		}
	}
	return b
}

// next moves on to the next tile, if there is one.
func (t *tiling) next() bool {
	for axis, dim := range slices.Backward(t.whole) {
		if t.tile.starts[axis] += t.tile.dims[axis]; t.tile.starts[axis] < dim {
			return true
		}
		t.tile.starts[axis] = 0
	}
	return false
}

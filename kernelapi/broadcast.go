package kernelapi

import "github.com/opkit/opkit/attr"

// MaxOperands is the most inputs that a Broadcast walks together.
const MaxOperands = 3

// Broadcast walks the output of an elementwise op in rows, along each of which
// every input either advances by one element or stays on the same one. Axes are
// merged wherever possible, so inputs of one shape make a single row.
type Broadcast struct {
	// Rank, Dims and Strides describe the merged axes, the innermost first. There
	// is at least one. Strides count elements, and are 0 where an input repeats.
	Rank    int
	Dims    [attr.MaxRank]int
	Strides [attr.MaxRank][MaxOperands]int
}

// Init prepares to walk an output of the given dims, to which the inputs broadcast.
func (b *Broadcast) Init(out []int, inputs ...[]int) {
	b.Rank, b.Dims[0], b.Strides[0] = 0, 1, [MaxOperands]int{1, 1, 1}
	extent := [MaxOperands]int{1, 1, 1}
	for back := 1; back <= len(out); back++ {
		dim := out[len(out)-back]
		if dim == 1 {
			continue
		}
		var strides [MaxOperands]int
		merges := b.Rank > 0
		for i, dims := range inputs {
			if back <= len(dims) && dims[len(dims)-back] != 1 {
				strides[i] = extent[i]
				extent[i] *= dim
			}
			merges = merges && strides[i] == b.Strides[b.Rank-1][i]*b.Dims[b.Rank-1]
		}
		if merges {
			b.Dims[b.Rank-1] *= dim
			continue
		}
		b.Dims[b.Rank], b.Strides[b.Rank] = dim, strides
		b.Rank++
	}
	b.Rank = max(b.Rank, 1)
}

// Repeats reports whether input i stays on one element along a row.
func (b *Broadcast) Repeats(i int) bool { return b.Strides[0][i] == 0 }

// Rows calls row for each row, or part of one, among the output elements
// [lo, hi), with its start in the output, its length and its start in each input.
func (b *Broadcast) Rows(lo, hi int, row func(out, n int, in [MaxOperands]int)) {
	if lo >= hi {
		return
	}
	var index [attr.MaxRank]int
	var at [MaxOperands]int
	move := func(axis, by int) {
		index[axis] += by
		for i := range at {
			at[i] += by * b.Strides[axis][i]
		}
	}
	for axis, rest := 0, lo; rest > 0; axis++ {
		move(axis, rest%b.Dims[axis])
		rest /= b.Dims[axis]
	}
	for {
		n := min(b.Dims[0]-index[0], hi-lo)
		row(lo, n, at)
		if lo += n; lo == hi {
			return
		}
		move(0, -index[0])
		axis := 1
		for ; index[axis] == b.Dims[axis]-1; axis++ {
			move(axis, -index[axis])
		}
		move(axis, 1)
	}
}

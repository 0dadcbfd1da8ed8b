package pass

import (
	"slices"

	"github.com/opkit/opkit/meta"
)

// A view says that a value is another with its axes in a different order, and perhaps without some of length 1.
type view struct {
	source value
	axes   []int // for each axis of the value, that of the source
	// ofImage says that the source is in the layout that convolutions want, so it is worth staying in.
	ofImage bool
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// without returns the numbers below n that are not listed.
func without(n int, listed []int) []int {
	return slices.DeleteFunc(upTo(n), func(i int) bool { return slices.Contains(listed, i) })
}

// fromFirst returns axes that may count from the end as ones that count from the first.
func fromFirst(axes []int, rank int) []int {
	plain := make([]int, len(axes))
	for i, axis := range axes {
		plain[i] = (axis + rank) % rank
	}
	return plain
}

// arrange returns a value of the given rank, of which v is a view with these axes. If v has
// fewer, it lacks the first ones, as in broadcasting.
func (r *rewriter) arrange(label string, v view, axes []int, rank int) value {
	x, own := v.source, slices.Clone(v.axes)
	spare := without(r.rank(x), own)
	for len(own)+len(spare) < rank {
		spare = append(spare, r.rank(x))
		x = r.insert(r.giving(call(label, "unsqueeze", []value{x}, withInts("axis", -1)), r.meta(x).DType, slices.Concat(r.meta(x).Dims, []int{1})))
	}
	if surplus := spare[rank-len(own):]; len(surplus) > 0 {
		kept := without(r.rank(x), surplus)
		x = r.insert(r.giving(call(label, "squeeze", []value{x}, withInts("axis", surplus...)), r.meta(x).DType, picked(r.meta(x).Dims, kept)))
		for i, axis := range own {
			own[i] = slices.Index(kept, axis)
		}
		spare = without(rank, own)
	}
	perm, placed := make([]int, rank), axes[len(axes)-len(own):]
	for i, axis := range slices.Concat(placed, without(rank, placed)) {
		perm[axis] = slices.Concat(own, spare)[i]
	}
	if slices.IsSorted(perm) {
		return x
	}
	return r.insert(r.transposeNode(label, x, perm))
}

// sourceMeta describes the source of a view with these axes.
func sourceMeta(of *meta.Tensor, axes []int, rank int) meta.Tensor {
	source := meta.Tensor{DType: of.DType, Layout: of.Layout, Dims: slices.Repeat([]int{1}, rank)}
	for i, axis := range axes {
		source.Dims[axis] = of.Dims[i]
	}
	return source
}

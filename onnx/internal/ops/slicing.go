package ops

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func slicingOps() lower.Table {
	return lower.Table{
		"Concat": concat, "Split": split, "Slice": sliceOp, "Expand": expand, "Tile": tile,
		"Pad": pad, "CenterCropPad": centerCropPad, "Trilu": trilu,
	}
}

func concat(b *builder, n *node) {
	if n.Version >= 4 {
		n.Require("axis")
	}
	axis, parts := n.Int("axis", 1), n.All()
	// PyTorch lets a tensor of shape [0] join those of any rank.
	if kept := slices.DeleteFunc(slices.Clone(parts), func(x value) bool { return slices.Equal(x.Meta().Dims, []int{0}) }); len(kept) > 0 {
		parts = kept
	}
	if n.Axis(axis, len(parts[0].Meta().Dims)); len(parts) == 1 {
		n.Return(parts[0])
		return
	}
	n.Return(b.Concat(parts, opkit.Attr("axis", axis)))
}

func split(b *builder, n *node) {
	axis, count := n.Int("axis", 0), n.Outputs()
	if said := n.Int("num_outputs", count); said != count || count == 0 {
		n.Invalid("it has %d outputs, and num_outputs is %d", count, said)
	}
	x, axis := n.In(0), n.Axis(axis, n.Rank(0))
	expectRankOfInput(n)
	var sections value
	var given int
	if n.Has("split") || n.Given(1) {
		sections, given = listOrInput(b, n, "split", 1, 13)
	}
	switch given {
	case 0:
		sections = equalSections(b, compose.DimsAt(b, x, axis), count, n.Version >= 18)
	case count:
	default:
		n.Invalid("it has %d outputs, but split lists %d", count, given)
	}
	n.Return(b.Split(x, make([]int, count), axis, opkit.Attr("sections", sections))...)
}

func equalSections(b *builder, length value, count int, lastIsShorter bool) value {
	size := b.Divide(b.Add(length, compose.Ints(b, count-1)), compose.Ints(b, count))
	if lastIsShorter {
		return b.Concat([]value{b.Expand(size, []int{count - 1}), compose.Ints(b, -1)})
	}
	return b.Expand(size, []int{count})
}

func sliceOp(b *builder, n *node) {
	x, rank := n.In(0), n.Rank(0)
	expectRankOfInput(n)
	starts, count := listOrInput(b, n, "starts", 1, 10)
	ends, _ := listOrInput(b, n, "ends", 2, 10)
	axes := n.IntsOrInput("axes", 3, 10)
	if len(axes) == 0 {
		axes = compose.AxesBetween(0, min(count, rank))
	}
	checkedAxes(n, axes, rank)
	stepsAre := func(wanted func(step int) bool) bool {
		return !n.Given(4) || n.Known(4) && !slices.ContainsFunc(n.ConstInts(4), func(step int) bool { return !wanted(step) })
	}
	if stepsAre(func(step int) bool { return step == 1 }) {
		n.Return(b.Slice(x, axes, nil, nil, opkit.Attr("starts", starts), opkit.Attr("ends", ends)))
		return
	}
	steps, _ := listInput(b, n, 4)
	if !stepsAre(func(step int) bool { return step > 0 }) {
		starts, ends = backwardBounds(b, compose.DimsAt(b, x, axes...), starts, ends, steps)
	}
	n.Return(b.StridedSlice(x, axes, nil, nil, nil, opkit.Attr("starts", starts), opkit.Attr("ends", ends), opkit.Attr("strides", steps)))
}

// backwardBounds covers the two ways in which a backward slice is not Python's. A start before
// the axis means its first element. And as in ONNX Runtime, the largest integer means no end.
func backwardBounds(b *builder, dims, starts, ends, steps value) (_, _ value) {
	zero := compose.Ints(b, 0)
	endless := b.LogicalOr(b.Equal(ends, compose.Ints(b, math.MaxInt32)), b.Equal(ends, compose.Ints(b, math.MaxInt64)))
	return b.Maximum(starts, b.Subtract(zero, dims)), b.Where(b.LogicalAnd(endless, b.LessThan(steps, zero)), compose.Ints(b, math.MinInt64), ends)
}

// expand broadcasts both ways: where shape has a 1 or nothing, x keeps its dim.
func expand(b *builder, n *node) {
	const keep = -1
	x, rank := n.In(0), n.Rank(0)
	shape, length := listInput(b, n, 1)
	if length > attr.MaxRank {
		n.Invalid("rank %d is above the limit of %d", length, attr.MaxRank)
	}
	if length < rank {
		shape = b.Concat([]value{compose.Ints(b, slices.Repeat([]int{1}, rank-length)...), shape})
	}
	if rank > 0 {
		forOnes := append(slices.Repeat([]int{1}, max(length-rank, 0)), slices.Repeat([]int{keep}, rank)...)
		shape = b.Where(b.Equal(shape, compose.Ints(b, 1)), compose.Ints(b, forOnes...), shape)
	}
	n.Return(b.Expand(x, nil, opkit.Attr("shape", shape)))
}

func tile(b *builder, n *node) {
	if n.Version < 6 {
		n.Refuse("its form before opset 6 is not supported")
	}
	expectRankOfInput(n)
	repeats, count := listInput(b, n, 1)
	if count != n.Rank(0) {
		n.Invalid("it has %d repeats for an input of rank %d", count, n.Rank(0))
	}
	n.Return(b.Tile(n.In(0), nil, opkit.Attr("repeat_times", repeats)))
}

func pad(b *builder, n *node) {
	args := []opkit.Arg{opkit.Attr("mode", n.Choice("mode", "constant", "reflect", "edge", "wrap"))}
	if n.Version < 11 {
		args = append(args, opkit.Attr("pad_value", n.Float("value", 0)))
	} else if n.Given(2) {
		args = append(args, opkit.Attr("pad_value", n.In(2)))
	}
	expectRankOfInput(n)
	axes := compose.AxesBetween(0, n.Rank(0))
	if n.Given(3) {
		axes = checkedAxes(n, n.ConstInts(3), n.Rank(0))
	}
	pads, count := listOrInput(b, n, "pads", 1, 11)
	if count != 2*len(axes) {
		n.Invalid("it has %d pads for %d axes; want two for each", count, len(axes))
	}
	n.Return(padAxes(b, n.In(0), axes, pads, args...))
}

// padAxes takes the amounts before each of axes, and then those after.
func padAxes(b *builder, x value, axes []int, pads value, args ...opkit.Arg) value {
	if l, ok := pads.Known(); ok && !slices.ContainsFunc(l.Data, func(bits byte) bool { return bits != 0 }) {
		return x
	}
	order := slices.Repeat([]int{-1}, 2*len(x.Meta().Dims))
	for i, axis := range axes {
		order[2*axis], order[2*axis+1] = i, len(axes)+i
	}
	if slices.Contains(order, -1) {
		pads = b.Concat([]value{pads, compose.Ints(b, 0)})
	}
	return b.Pad(x, nil, append(args, opkit.Attr("paddings", b.Gather(pads, compose.Ints(b, order...))))...)
}

func centerCropPad(b *builder, n *node) {
	axes := n.Ints("axes")
	if len(axes) == 0 {
		axes = compose.AxesBetween(0, n.Rank(0))
	}
	checkedAxes(n, axes, n.Rank(0))
	expectRankOfInput(n)
	shape, count := listInput(b, n, 1)
	if count != len(axes) {
		n.Invalid("shape has %d dims for %d axes", count, len(axes))
	}
	growth := b.Subtract(shape, compose.DimsAt(b, n.In(0), axes...))
	before := b.Divide(growth, compose.Ints(b, 2))
	n.Return(padAxes(b, n.In(0), axes, b.Concat([]value{before, b.Subtract(growth, before)})))
}

func trilu(b *builder, n *node) {
	keep := b.Tril
	if n.Bool("upper", true) {
		keep = b.Triu
	}
	if n.Given(1) {
		n.Return(keep(n.In(0), opkit.Attr("diagonal", n.In(1))))
		return
	}
	n.Return(keep(n.In(0)))
}

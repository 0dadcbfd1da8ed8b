package ops

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func reshapingOps() lower.Table {
	return lower.Table{
		"Shape": shapeOp, "Size": sizeOp, "Reshape": reshape, "Flatten": flatten,
		"Squeeze": squeeze, "Unsqueeze": unsqueeze, "Transpose": transpose,
		"DepthToSpace": depthToSpace, "SpaceToDepth": spaceToDepth,
	}
}

func shapeOp(b *builder, n *node) {
	start, end := n.Int("start", 0), n.Int("end", math.MaxInt)
	n.Expect(compose.Ranked(attr.Int64, 1))
	rank := n.Rank(0)
	clamp := func(axis int) int {
		if axis < 0 {
			axis += rank
		}
		return min(max(axis, 0), rank)
	}
	n.Return(compose.DimsAt(b, n.In(0), compose.AxesBetween(clamp(start), clamp(end))...))
}

func sizeOp(b *builder, n *node) {
	n.Expect(compose.Ranked(attr.Int64, 0))
	n.Return(b.Prod(b.Shape(n.In(0))))
}

func reshape(b *builder, n *node) {
	n.Ignore("consumed_inputs")
	allowZero := n.Bool("allowzero", false)
	shape, rank := listOrInput(b, n, "shape", 1, 5)
	if dtype := n.Any(0).Meta().DType; dtype != attr.Undefined && rank <= attr.MaxRank {
		n.Expect(compose.Ranked(dtype, rank))
	}
	n.Return(b.Reshape(n.In(0), nil, opkit.Attr("shape", shape), opkit.Attr("allow_zero", allowZero)))
}

func flatten(b *builder, n *node) {
	axis, x, rank := n.Int("axis", 1), n.In(0), n.Rank(0)
	if axis != rank {
		axis = n.Axis(axis, rank)
	}
	if axis == 0 || axis == rank {
		n.Return(b.Unsqueeze(b.Flatten(x, 0, -1), []int{min(axis, 1)}))
		return
	}
	if axis < rank-1 {
		x = b.Flatten(x, axis, -1)
	}
	if axis > 1 {
		x = b.Flatten(x, 0, axis-1)
	}
	n.Return(x)
}

func squeeze(b *builder, n *node) {
	if !n.Has("axes") && !n.Given(1) {
		n.Return(b.Squeeze(n.In(0), nil))
		return
	}
	axes, _ := listOrInput(b, n, "axes", 1, 13)
	n.Return(b.Squeeze(n.In(0), nil, opkit.Attr("axis", axes)))
}

// unsqueeze sorts the axes, which count in the output: inserted in that order, each stays where it is put.
func unsqueeze(b *builder, n *node) {
	_, added := listOrInput(b, n, "axes", 1, 13)
	if added > attr.MaxRank {
		n.Invalid("%d new axes are above the limit of %d", added, attr.MaxRank)
	}
	rank := n.Rank(0) + added
	n.Expect(compose.Ranked(n.DType(0), rank))
	axes := checkedAxes(n, n.IntsOrInput("axes", 1, 13), rank)
	slices.Sort(axes)
	n.Return(b.Unsqueeze(n.In(0), axes))
}

func transpose(b *builder, n *node) {
	perm := n.Ints("perm")
	if len(perm) == 0 {
		perm = compose.AxesBetween(0, n.Rank(0))
		slices.Reverse(perm)
	}
	n.Return(b.Transpose(n.In(0), perm))
}

// blockAttributes reads what DepthToSpace and SpaceToDepth share.
func blockAttributes(n *node) (size int, channelFirst bool) {
	n.Require("blocksize")
	size, channelFirst = n.Int("blocksize", 0), n.Choice("mode", "DCR", "CRD") == "CRD"
	if size < 1 {
		n.Invalid("blocksize is %d; want 1 or more", size)
	} else if n.Rank(0) != 4 {
		n.Invalid("the input has rank %d; want 4", n.Rank(0))
	}
	return size, channelFirst
}

// splitAxis replaces an axis by several, one of which is -1. It needs none of the dims of x.
func splitAxis(b *builder, x value, axis int, dims ...int) value {
	const same = 0
	shape := slices.Replace(slices.Repeat([]int{same}, len(x.Meta().Dims)), axis, axis+1, dims...)
	return b.Reshape(b.Unsqueeze(x, compose.AxesBetween(axis+1, axis+len(dims))), shape)
}

func depthToSpace(b *builder, n *node) {
	size, channelFirst := blockAttributes(n)
	depth, perm := []int{size, size, meta.Unknown}, []int{0, 3, 4, 1, 5, 2}
	if channelFirst {
		depth, perm = []int{meta.Unknown, size, size}, []int{0, 1, 4, 2, 5, 3}
	}
	blocks := b.Transpose(splitAxis(b, n.In(0), 1, depth...), perm)
	n.Return(b.Flatten(b.Flatten(blocks, 4, 5), 2, 3))
}

func spaceToDepth(b *builder, n *node) {
	size, channelFirst := blockAttributes(n)
	perm := []int{0, 3, 5, 1, 2, 4}
	if channelFirst {
		perm = []int{0, 1, 3, 5, 2, 4}
	}
	blocks := splitAxis(b, splitAxis(b, n.In(0), 3, meta.Unknown, size), 2, meta.Unknown, size)
	n.Return(b.Flatten(b.Transpose(blocks, perm), 1, 3))
}

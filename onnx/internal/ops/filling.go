package ops

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func fillingOps() lower.Table {
	return lower.Table{"ConstantOfShape": constantOfShape, "Range": rangeOp, "EyeLike": eyeLike, "OneHot": oneHot}
}

func constantOfShape(b *builder, n *node) {
	element := attr.ScalarOf(float32(0))
	if n.Has("value") {
		l := n.Tensor("value")
		if meta.Product(l.Dims) != 1 {
			n.Invalid("value has shape %v; want one element", attr.Ints(l.Dims...))
		}
		element = attr.ScalarAt(l.Type, l.Data, 0)
	}
	shape, _ := listInput(b, n, 0)
	n.Return(b.Full(nil, element, opkit.Attr("shape", shape), opkit.Attr("dtype", element.DType())))
}

func rangeOp(b *builder, n *node) {
	n.Ignore("stash_type") // arange works in float64
	n.Return(b.Arange(n.In(0), n.In(1), opkit.Attr("step", n.In(2)), opkit.Attr("dtype", n.DType(0))))
}

func eyeLike(b *builder, n *node) {
	diagonal, dtype := opkit.Attr("diagonal", n.Int("k", 0)), n.ElementType("dtype", attr.Undefined)
	if n.Rank(0) != 2 {
		n.Invalid("the input has rank %d; want 2", n.Rank(0))
	}
	n.Return(b.Triu(b.Tril(b.OnesLike(n.In(0), opkit.Attr("dtype", dtype)), diagonal), diagonal))
}

// oneHot compares rather than use one_hot, as an index out of range is no error here.
func oneHot(b *builder, n *node) {
	axis, rank := n.Int("axis", -1), n.Rank(0)+1
	axis = n.Axis(axis, rank)
	indices, depth := compose.AsDType(b, n.In(0), attr.Int64), b.Reshape(compose.AsDType(b, n.In(1), attr.Int64), nil)
	if n.Version >= 11 {
		indices = b.Where(b.LessThan(indices, compose.Like(b, indices, 0)), b.Add(indices, depth), indices)
	}
	hot := b.Equal(b.Unsqueeze(indices, []int{axis}), alongAxis(b, compose.CountUpTo(b, depth), axis, rank))
	offAndOn := b.Split(b.Reshape(n.In(2), []int{2}), []int{1, 1}, 0)
	n.Return(b.Where(hot, offAndOn[1], offAndOn[0]))
}

package ops

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/paddle/internal/lower"
)

func reductionOps() lower.Family {
	return lower.Family{
		"prod (x axis)": formula(func(b *builder, n *node, x value) value { return b.Prod(x, axes(n), keepdim(n)) }),
		"any":           formula(anyOf),
		"all":           formula(func(b *builder, n *node, x value) value { return b.LogicalNot(anyOf(b, n, b.LogicalNot(asBool(b, x)))) }),
		"logsumexp":     formula(logSumExp),
		"p_norm":        formula(norm),
		"numel":         formula(func(b *builder, _ *node, x value) value { return b.Prod(b.Shape(x)) }),
	}
}

func productOps() lower.Family {
	return lower.Family{
		"dot (x y)": formula(func(b *builder, n *node, x value) value {
			return b.Sum(b.Multiply(x, n.In("y")), opkit.Attr("axis", -1))
		}),
		"addmm (input x y)": formula(addProduct),
		"einsum":            einsum,
	}
}

func axes(n *node) opkit.Arg {
	if n.Bool("reduce_all") || n.Bool("asvector") {
		n.Ignore("axis")
		return opkit.Attr("axis", []int{})
	}
	return n.Attr("axis", "axis")
}

func keepdim(n *node) opkit.Arg { return opkit.Attr("keepdim", n.Bool("keepdim")) }

func asBool(b *builder, x value) value { return compose.AsDType(b, x, attr.Bool) }

func anyOf(b *builder, n *node, x value) value {
	return asBool(b, b.Max(b.Cast(asBool(b, x), attr.Uint8), axes(n), keepdim(n), opkit.Attr("allow_empty", true)))
}

// logSumExp takes the largest element out first, so that exp cannot overflow.
func logSumExp(b *builder, n *node, x value) value {
	largest := b.Max(x, axes(n), opkit.Attr("keepdim", true))
	shift := b.Where(b.IsFinite(largest), largest, compose.Like(b, x, 0))
	sum := b.Sum(b.Exp(b.Subtract(x, shift)), axes(n), keepdim(n))
	return b.Add(b.Log(sum), b.Max(shift, axes(n), keepdim(n)))
}

func norm(b *builder, n *node, x value) value {
	n.Ignore("epsilon") // only its gradient has one
	along := []opkit.Arg{axes(n), keepdim(n)}
	switch order := n.Float("porder"); order {
	case 0:
		return b.Sum(asBool(b, x), along...)
	case 1:
		return b.Sum(b.Abs(x), along...)
	case 2:
		return b.Sqrt(b.Sum(b.Multiply(x, x), along...))
	case math.Inf(1):
		return b.Max(b.Abs(x), along...)
	case math.Inf(-1):
		return b.Min(b.Abs(x), along...)
	default:
		return b.Pow(b.Sum(b.Pow(b.Abs(x), order), along...), 1/order)
	}
}

func addProduct(b *builder, n *node, x value) value {
	return b.Add(b.Scale(b.MatMul(x, n.In("y")), n.Float("alpha")), b.Scale(n.In("input"), n.Float("beta")))
}

func einsum(b *builder, n *node) {
	inputs := n.List("x")
	e, err := compose.ParseEinsum(n.String("equation"), inputs)
	if err != nil {
		n.Invalid("%w", err)
	}
	for i, x := range inputs {
		if e.NeedsDims(i) && slices.Contains(x.Meta().Dims, meta.Unknown) {
			n.Refuse("a diagonal needs fixed dims")
		}
	}
	n.Return(e.Write(b))
}

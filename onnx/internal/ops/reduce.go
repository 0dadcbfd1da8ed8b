package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func reductionOps() lower.Table {
	return lower.Table{
		"ReduceSum":  reducing(13, reduction.sum),
		"ReduceProd": reducing(18, func(r reduction, x value) value { return r.apply((*builder).Prod, x) }),
		"ReduceMax":  reducing(18, func(r reduction, x value) value { return r.extreme((*builder).Max, x) }),
		"ReduceMin":  reducing(18, func(r reduction, x value) value { return r.extreme((*builder).Min, x) }),
		"ReduceMean": reducing(18, reduction.mean),
		"ReduceL1":   reducing(18, func(r reduction, x value) value { return r.sum(r.b.Abs(x)) }),
		"ReduceL2": reducing(18, func(r reduction, x value) value {
			return inWorkingFloat(r.b, x, func(x value) value { return r.b.Sqrt(r.sumOfSquares(x)) })
		}),
		"ReduceSumSquare": reducing(18, reduction.sumOfSquares),
		"ReduceLogSum": reducing(18, func(r reduction, x value) value {
			return inWorkingFloat(r.b, x, func(x value) value { return r.b.Log(r.sum(x)) })
		}),
		"ReduceLogSumExp": reducing(18, func(r reduction, x value) value { return inWorkingFloat(r.b, x, r.logSumExp) }),

		"ArgMax":  searching((*builder).ArgMax),
		"ArgMin":  searching((*builder).ArgMin),
		"CumSum":  accumulating((*builder).CumSum),
		"CumProd": accumulating((*builder).CumProd),
		"LogCumSumExp": func(b *builder, n *node) {
			axis := n.Int("axis", 0)
			n.Return(b.LogCumSumExp(n.Any(0), axis))
		},
	}
}

// A reduction holds the arguments that all Reduce ops share.
type reduction struct {
	b    *builder
	axes []int // rising, and empty only for a 0-d tensor
	keep bool
}

// reducing lowers a Reduce op whose axes became an input in the given opset.
func reducing(since int, reduce func(r reduction, x value) value) lower.Func {
	return func(b *builder, n *node) {
		keep, noneMeansNone := n.Bool("keepdims", true), n.Bool("noop_with_empty_axes", false)
		x, rank := n.In(0), n.Rank(0)
		if keep {
			n.Expect(compose.Ranked(n.DType(0), rank))
		} else if rank > 0 && n.Given(1) && meta.Product(n.In(1).Meta().Dims) == 1 {
			n.Expect(compose.Ranked(n.DType(0), rank-1))
		}
		var axes []int
		given := n.IntsOrInput("axes", 1, since)
		for _, axis := range given {
			axes = append(axes, n.Axis(axis, rank))
		}
		switch {
		case len(given) > 0:
			slices.Sort(axes)
		case noneMeansNone: // the op's other steps, such as squaring, still apply
			x, axes, keep = compose.WithTrailingAxes(b, x, 1), []int{rank}, false
		default:
			axes = compose.AxesBetween(0, rank)
		}
		n.Return(reduce(reduction{b, slices.Compact(axes), keep}, x))
	}
}

func (r reduction) apply(method unaryMethod, x value, more ...opkit.Arg) value {
	return method(r.b, x, append(more, opkit.Attr("axis", attr.Ints(r.axes...)), opkit.Attr("keepdim", r.keep))...)
}

func (r reduction) sum(x value) value {
	return r.apply((*builder).Sum, x, opkit.Attr("dtype", x.Meta().DType))
}

func (r reduction) mean(x value) value {
	mean := func(x value) value { return r.apply((*builder).Mean, x) }
	if x.Meta().DType.IsInteger() {
		return inWorkingFloat(r.b, x, mean)
	}
	return mean(x)
}

func (r reduction) sumOfSquares(x value) value {
	sum := func(x value) value { return r.sum(r.b.Multiply(x, x)) }
	if x.Meta().DType.IsInteger() {
		return sum(x)
	}
	return inWorkingFloat(r.b, x, sum)
}

func (r reduction) extreme(method unaryMethod, x value) value {
	m := x.Meta()
	if m.DType == attr.Bool {
		return r.b.Cast(r.extreme(method, r.b.Cast(x, attr.Uint8)), attr.Bool)
	}
	mayBeEmpty := slices.ContainsFunc(r.axes, func(axis int) bool { return m.Dims[axis] <= 0 })
	return r.apply(method, x, opkit.Attr("allow_empty", mayBeEmpty))
}

// logSumExp takes the largest element out first, so that exp cannot overflow.
func (r reduction) logSumExp(x value) value {
	b, keeping := r.b, reduction{r.b, r.axes, true}
	largest := keeping.extreme((*builder).Max, x)
	shift := b.Where(b.IsFinite(largest), largest, compose.Like(b, x, 0))
	y := b.Add(b.Log(keeping.sum(b.Exp(b.Subtract(x, shift)))), shift)
	if r.keep || len(r.axes) == 0 {
		return y
	}
	return b.Squeeze(y, r.axes)
}

type axisMethod = func(b *builder, x value, axis int, args ...opkit.Arg) value

func searching(search axisMethod) lower.Func {
	return func(b *builder, n *node) {
		keep, last, axis := opkit.Attr("keepdims", n.Bool("keepdims", true)), n.Bool("select_last_index", false), n.Int("axis", 0)
		if !last {
			n.Return(search(b, n.Any(0), axis, keep))
			return
		}
		x, axis := n.In(0), n.Axis(axis, n.Rank(0))
		end := b.Subtract(compose.AxisLength(b, x, axis), compose.Scalar(b, attr.Int64, 1))
		n.Return(b.Subtract(end, search(b, b.Flip(x, []int{axis}), axis, keep)))
	}
}

func accumulating(accumulate axisMethod) lower.Func {
	return func(b *builder, n *node) {
		exclusive, reverse := n.Bool("exclusive", false), n.Bool("reverse", false)
		n.Expect(n.In(0).Meta())
		n.Return(accumulate(b, n.In(0), n.ConstInt(1), opkit.Attr("exclusive", exclusive), opkit.Attr("reverse", reverse)))
	}
}

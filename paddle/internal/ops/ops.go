// Package ops lowers Paddle's ops to opkit's, in files by family. Most have the same name and arguments.
package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/paddle/internal/lower"
)

// Short names, for the tables.
type (
	builder = opkit.Builder
	node    = lower.Node
	value   = opkit.Value
)

// Table returns the lowerings of every family.
func Table() lower.Table {
	return lower.NewTable(
		byName(), elementwiseOps(), reductionOps(), productOps(), creationOps(), arrangeOps(), indexingOps(),
		networkOps(), resizeOps(), detectionOps(),
	)
}

// byName has the ops that are opkit's own, but for arguments that make no difference.
func byName() lower.Family {
	return lower.Family{
		"abs as_complex as_real bitwise_not cast cumprod elu flatten flip gelu hardsigmoid hardswish":     same,
		"isfinite isinf isnan leaky_relu log_softmax relu sign silu softmax softplus transpose tril triu": same,
		"ones_like zeros_like": same,
		"acos acosh asin asinh atan atanh cos cosh erf exp expm1 log log1p":                  inResultType(same),
		"reciprocal rsqrt sigmoid sin sinh sqrt tan tanh":                                    inResultType(same),
		"ceil floor round trunc":                                                             ofFloats(same),
		"add subtract multiply maximum minimum floor_divide remainder elementwise_pow (x y)": same,
		"equal not_equal less_than less_equal greater_than greater_equal matmul (x y)":       same,
		"bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift (x y)":    same,
		"divide (x y)":          inResultType(same),
		"pow (x y)":             same,
		"where (condition x y)": same,
		"argmax argmin concat unsqueeze (x axis)":              same,
		"max min mean (x axis)":                                same,
		"sum (x axis)":                                         same,
		"cumsum logcumsumexp (x axis)":                         same,
		"topk (x k)":                                           same,
		"argsort":                                              ignoring("stable", same),
		"reshape expand (x shape)":                             same,
		"tile (x repeat_times)":                                same,
		"gather_nd (x index)":                                  same,
		"take_along_axis (arr indices)":                        same,
		"embedding (x weight)":                                 ignoring("sparse", same),
		"one_hot (x num_classes)":                              same,
		"layer_norm (x scale bias)":                            same,
		"grid_sample (x grid)":                                 same,
		"roi_align (x boxes boxes_num)":                        same,
		"full_int_array randperm tril_indices triu_indices ()": same,
		"empty gaussian randint (shape)":                       same,
		"uniform (shape min max)":                              same,
		"eye (num_rows num_columns)":                           same,

		"shape shape64 (input)":     as("shape"),
		"swish":                     as("silu"),
		"bmm mv (x y)":              as("matmul"),
		"amax":                      as("max"),
		"amin":                      as("min"),
		"mean_all":                  as("mean"),
		"index_select (x index)":    as("gather"),
		"linear_v2 (x weight bias)": as("linear"),
		"empty_like":                as("zeros_like"),
	}
}

func same(_ *builder, n *node) { n.Return(n.Call(n.Name())...) }

func as(ours string, args ...opkit.Arg) lower.Func {
	return func(_ *builder, n *node) { n.Return(n.Call(ours, slices.Clip(args)...)...) }
}

func ignoring(name string, f lower.Func) lower.Func {
	return func(b *builder, n *node) {
		n.Ignore(name)
		f(b, n)
	}
}

// inResultType casts x and y first: integers to floats, or anything to bool.
func inResultType(f lower.Func) lower.Func {
	return func(b *builder, n *node) {
		for _, name := range []string{"x", "y"} {
			if n.Has(name) {
				n.Replace(name, compose.AsDType(b, n.In(name), n.Result(0).DType))
			}
		}
		f(b, n)
	}
}

// ofFloats leaves integers as they are.
func ofFloats(f lower.Func) lower.Func {
	return func(b *builder, n *node) {
		if x := n.In("x"); x.Meta().DType.IsInteger() && (!n.Has("decimals") || n.Int("decimals") >= 0) {
			n.Return(x)
		} else {
			f(b, n)
		}
	}
}

// formula is for an op with one result that is computed from x.
func formula(f func(b *builder, n *node, x value) value) lower.Func {
	return func(b *builder, n *node) { n.Return(f(b, n, n.In("x"))) }
}

func given(x value) bool { return x != value{} }

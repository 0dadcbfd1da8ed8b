package generic

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// A cut says how a call divides into smaller ones with the same bits. For an axis
// of the output it returns the matching axis of each input, or nil if the call
// cannot be cut there. An input whose axis is negative, or of length 1, goes to
// each part whole.
type cut func(c *kernelapi.Call, axis int) []int

const uncut = -1

// cutOf leaves an op that it does not know in one piece, which costs only memory.
func cutOf(op string) cut {
	switch op {
	case "abs", "clip", "divide", "maximum", "minimum", "pow", "equal", "less_than", "greater_than",
		"sqrt", "rsqrt", "exp", "log", "erf", "tanh", "sigmoid", "silu", "gelu", "relu":
		return cutElementwise
	case "softmax", "log_softmax", "topk":
		return func(c *kernelapi.Call, axis int) []int { return onlyIf(axis != c.Attrs.Int("axis"), axis) }
	case "layer_norm":
		return func(c *kernelapi.Call, axis int) []int {
			return onlyIf(axis < c.Attrs.Int("begin_norm_axis"), axis, uncut, uncut)
		}
	case "rms_norm":
		return func(c *kernelapi.Call, axis int) []int { return onlyIf(axis < c.Out[0].Rank()-1, axis, uncut) }
	case "pool2d":
		return func(c *kernelapi.Call, axis int) []int { return onlyIf(axis == 0 || axis == channelAxis(c), axis) }
	case "argmax":
		return cutArgmax
	case "batch_norm":
		return cutBatchNorm
	case "conv2d":
		return cutConv
	case "matmul":
		return cutMatmul
	case "linear":
		return cutLinear
	case "attention":
		return cutAttention
	}
	return func(*kernelapi.Call, int) []int { return nil }
}

func onlyIf(possible bool, axes ...int) []int {
	if !possible {
		return nil
	}
	return axes
}

func channelAxis(c *kernelapi.Call) int {
	if c.Attrs.Layout("data_format") == attr.NHWC {
		return c.Out[0].Rank() - 1
	}
	return 1
}

func cutElementwise(c *kernelapi.Call, axis int) []int {
	axes := make([]int, len(c.In))
	for i := range c.In {
		axes[i] = axis - c.Out[0].Rank() + c.In[i].Rank()
	}
	return axes
}

func cutArgmax(c *kernelapi.Call, axis int) []int {
	searched := c.Attrs.Int("axis")
	if c.Out[0].Rank() < c.In[0].Rank() && axis >= searched {
		axis++
	}
	return onlyIf(axis != searched && !c.Attrs.Bool("flatten"), axis)
}

func cutBatchNorm(c *kernelapi.Call, axis int) []int {
	if axis == channelAxis(c) {
		return []int{axis, 0, 0, 0, 0}
	}
	return []int{axis, uncut, uncut, uncut, uncut}
}

func cutConv(c *kernelapi.Call, axis int) []int {
	if axis == 0 {
		return []int{0, uncut, uncut}
	}
	return onlyIf(axis == channelAxis(c) && c.Attrs.Int("groups") == 1, uncut, 0, 0)
}

func cutMatmul(c *kernelapi.Call, axis int) []int {
	x, y := c.In[0].Rank(), c.In[1].Rank()
	switch batch := max(x, y, 2) - 2; {
	case axis < batch:
		return []int{axis - batch + x - 2, axis - batch + y - 2}
	case axis == batch && x > 1:
		return []int{keptAxis(x, !c.Attrs.Bool("transpose_x")), uncut}
	}
	return []int{uncut, keptAxis(y, c.Attrs.Bool("transpose_y"))}
}

// keptAxis is that one of a factor's last two axes which is not summed.
func keptAxis(rank int, summedLast bool) int {
	if summedLast {
		return rank - 2
	}
	return rank - 1
}

func cutLinear(c *kernelapi.Call, axis int) []int {
	if axis < c.Out[0].Rank()-1 {
		return []int{axis, uncut, uncut}
	}
	return []int{uncut, keptAxis(2, c.Attrs.Bool("transpose_weight")), 0}
}

func cutAttention(c *kernelapi.Call, axis int) []int {
	const batch, tokens, heads = 0, 1, 2
	mask := c.In[3].Rank() - 4 // where [batch, heads, queries, keys] would start in the mask
	switch axis {
	case batch:
		return []int{batch, batch, batch, mask}
	case heads:
		return []int{heads, heads, heads, mask + 1}
	}
	// A causal query must keep its number.
	return onlyIf(axis == tokens && !c.Attrs.Bool("causal"), tokens, uncut, uncut, mask+2)
}

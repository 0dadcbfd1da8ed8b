package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/kernelapi"
)

// A tileRule says how a call of an op divides into smaller ones with the same
// bits, so that its tensors need not be widened all at once.
type tileRule struct {
	op string
	// inputAxes returns, for an axis of the output, the matching axis of each
	// input, or nil if the call cannot be cut there. An input whose axis is
	// negative, or of length 1, goes to each tile whole.
	inputAxes func(c *kernelapi.Call, axis int) []int
}

const uncut = -1

// ruleFor finds an op's rule. An elementwise op needs none, and any other op
// without one stays in one piece, which costs only memory.
func ruleFor(op string, rules []tileRule) tileRule {
	if i := slices.IndexFunc(rules, func(r tileRule) bool { return r.op == op }); i >= 0 {
		return rules[i]
	}
	return tileRule{op, func(c *kernelapi.Call, axis int) []int {
		if !standard.Ops()[op].Elementwise {
			return nil
		}
		return tileElementwise(c, axis)
	}}
}

func tileElementwise(c *kernelapi.Call, axis int) []int {
	axes := make([]int, len(c.In))
	for i := range c.In {
		axes[i] = axis - c.Out[0].Rank() + c.In[i].Rank()
	}
	return axes
}

// tileAcrossAxis serves an op with one input that works along its "axis" attribute, and keeps the rank.
func tileAcrossAxis(c *kernelapi.Call, axis int) []int {
	return onlyIf(axis != c.Attrs.Int("axis"), axis)
}

// tileByPlane serves an op with one input that treats each channel of each image alone.
func tileByPlane(c *kernelapi.Call, axis int) []int {
	return onlyIf(axis == 0 || axis == channelAxis(c), axis)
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

// tileByImage cuts only the batch of the first input.
func tileByImage(c *kernelapi.Call, axis int) []int {
	return onlyIf(axis == 0, []int{0, uncut, uncut}[:len(c.In)]...)
}

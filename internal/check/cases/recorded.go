package cases

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Recorded returns the case of a call that a host has recorded, whatever its size. A recording
// has no values, so each input that names no domain gets one that the op is meant for.
func Recorded(op *meta.Op, args string) (*Case, error) {
	c, err := parseAnySize(op, attr.Undefined, args)
	if err == nil {
		words := strings.Fields(c.Text)
		for i, word := range words {
			if name, _, _ := strings.Cut(word, "="); op.InputIndex(name) >= 0 && !strings.Contains(word, "~") {
				words[i] += c.usualDomain(name)
			}
		}
		c, err = parseAnySize(op, c.KeyDType, strings.Join(words, " "))
	}
	if malformed, ok := errors.AsType[*ParseError](err); ok {
		return nil, malformed.Err // the caller knows the line by its number
	}
	c.Recorded = true
	return c, nil
}

func (c *Case) usualDomain(input string) string {
	t := &c.In[c.Op.InputIndex(input)]
	below := func(limit int) string { return fmt.Sprintf("~0..%d", max(limit, 1)) }
	dims := c.In[0].Dims
	switch c.Op.Name + "." + input {
	case "embedding.x":
		return below(c.In[1].Dims[0])
	case "one_hot.x":
		return below(c.Out[0].Dims[t.Rank()])
	case "gather.index", "take_along_axis.indices", "put_along_axis.indices":
		return below(dims[c.Attrs.Int("axis")])
	case "roi_align.batch_indices":
		return below(dims[0])
	case "gather_nd.index", "scatter_nd.index":
		return below(slices.Min(append([]int{math.MaxInt32}, dims...)))
	case "lstm.sequence_length", "gru.sequence_length", "simple_rnn.sequence_length":
		return below(dims[0] + 1)
	case "lstm.weight", "gru.weight", "simple_rnn.weight": // larger ones make each step amplify the last one's rounding
		return fmt.Sprintf("~-%.2[1]g..%.2[1]g", 1/math.Sqrt(float64(max(t.Dims[1], 1))))
	case "divide.y", "floor_divide.y", "remainder.y", "fmod.y":
		return "~nonzero"
	case "log.x", "sqrt.x", "rsqrt.x", "batch_norm.variance":
		return "~positive"
	case "quantize_linear.scale", "dequantize_linear.scale", "quantized_linear.x_scale", "quantized_conv2d.input_scale":
		return "~0.005..0.1"
	case "quantized_linear.weight_scale", "quantized_conv2d.filter_scale":
		return "~0.0001..0.002"
	}
	return ""
}

package meta

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
)

// gateFunctions are what the activations of a recurrent op may be.
var gateFunctions = []string{
	"sigmoid", "tanh", "relu", "affine", "leaky_relu", "thresholded_relu", "scaled_tanh", "hard_sigmoid", "elu", "softsign", "softplus",
}

//opgen:spell LSTM GRU RNN

func recurrentOps() []*Op {
	const steps = " x is the input already multiplied by its weights, with its bias, as linear gives it. " +
		"The error bound assumes weights under which errors do not grow from step to step."
	layer := func(op *Op, gates int, rows string, activations []string, extra ...Input) *Op {
		op.Doc += steps
		op.Inputs = slices.Concat([]Input{
			{Name: "x", Doc: "[steps, batch, " + rows + "]"},
			{Name: "weight", Doc: "[" + rows + ", hidden]: W, which multiplies the state"},
			{Name: "sequence_length", Doc: "int32 or int64 [batch]: the length of each sequence; after its end, out is 0 and the state does not change", Optional: true},
			{Name: "initial_h", Doc: "[batch, hidden]; by default zeros", Optional: true},
		}, extra)
		op.Attrs = append(op.Attrs,
			Optional("is_reverse", false, "run each sequence from its last step to its first"),
			Optional("activations", activations, "the functions in the formula, in order, from: "+strings.Join(gateFunctions, ", ")),
			Optional("activation_alpha", []float64{}, "for each activation, if any needs it: the slope, the threshold, or the outer factor of scaled_tanh and elu"),
			Optional("activation_beta", []float64{}, "for each activation, if any needs it: the offset of affine and hard_sigmoid, or the inner factor of scaled_tanh"),
			Optional("clip", 0.0, "if not 0, limits the absolute value of each gate before its activation"),
		)
		op.Outputs = slices.Concat([]Output{{Name: "out", Doc: "[steps, batch, hidden]: h after each step"}, {Name: "last_h", Doc: "[batch, hidden]"}}, op.Outputs)
		op.DTypes, op.Bound = Floats, Bound{Epsilons: 32, PerTerm: 0.5, Of: OfLargestResult}
		op.Infer = func(c *Call) error {
			return cmp.Or(inferRecurrent(c, gates, rows), c.checkActivations(len(activations)))
		}
		op.Work = func(c *Call) int { return max(cappedProduct(c.In[0].Len(), c.In[1].Dims[1]), c.Out[1].Len()) }
		return op
	}
	return []*Op{
		layer(&Op{
			Name: "lstm",
			Doc: "runs a long short-term memory over sequences. Each step cuts x + W·h into the gates i, f, g and o, " +
				"and sets c to F(f)·c + F(i)·G(g), and h to F(o)·H(c).",
			Example: "x='[[[1,0,1,2]],[[0,1,2,1]]]' weight='[[0.5],[0.5],[-0.5],[0.5]]'",
			Attrs:   []Attr{Optional("input_forget", false, "use 1 - F(i) in place of F(f)")},
			Outputs: []Output{{Name: "last_c", Doc: "[batch, hidden]"}},
		}, 4, "4·hidden", []string{"sigmoid", "tanh", "tanh"},
			Input{Name: "initial_c", Doc: "[batch, hidden]; by default zeros", Optional: true},
			Input{Name: "peephole", Doc: "[3·hidden]: multiplied by c, and added to i and f (with the old c) and to o (with the new c)", Optional: true},
		),
		layer(&Op{
			Name: "gru",
			Doc: "runs a gated recurrent unit over sequences. Each step cuts x and u = W·h + bias into the gates r, z and n, " +
				"takes r = F(xr + ur), z = F(xz + uz) and n = G(xn + r·un), and sets h to (1 - z)·n + z·h.",
			Example: "x='[[[1,0,1]],[[0,1,2]]]' weight='[[0.5],[0.5],[-0.5]]'",
			Attrs:   []Attr{Optional("linear_before_reset", true, "if false, r multiplies h before W does: n = G(xn + Wn·(r·h) + bias)")},
		}, 3, "3·hidden", []string{"sigmoid", "tanh"}, Input{Name: "bias", Doc: "[3·hidden]", Optional: true}),
		layer(&Op{
			Name:    "simple_rnn",
			Doc:     "runs a plain recurrent layer over sequences. Each step sets h to F(x + W·h).",
			Example: "x='[[[1]],[[2]]]' weight='[[0.5]]'",
		}, 1, "hidden", []string{"tanh"}),
	}
}

func inferRecurrent(c *Call, gates int, rows string) error {
	x, err := c.dimsOf(0, 3, "[steps, batch, "+rows+"]")
	if err != nil {
		return err
	}
	weight, err := c.dimsOf(1, 2, "["+rows+", hidden]")
	if err != nil {
		return err
	}
	batch, hidden, dtype := x[1], weight[1], c.In[0].DType
	width := timesKnown(hidden, gates)
	for i := range c.Out {
		c.Out[i].Set(dtype, attr.NCHW, batch, hidden)
	}
	c.Out[0].Set(dtype, attr.NCHW, x[0], batch, hidden)

	err = cmp.Or(c.checkDims(1, "["+rows+", hidden]", width, hidden), c.checkDims(0, "[steps, batch, "+rows+"]", x[0], batch, width))
	for i := 1; i < len(c.In) && err == nil; i++ {
		if c.In[i] == nil {
			continue
		}
		switch err = c.checkDTypeOf(0, i); c.Op.Inputs[i].Name {
		case "sequence_length":
			err = cmp.Or(c.checkIndexDType(i), c.checkVector(i, batch, "sequence"))
		case "initial_h", "initial_c":
			err = cmp.Or(err, c.checkDims(i, "[batch, hidden]", batch, hidden))
		case "peephole", "bias":
			err = cmp.Or(err, c.checkDims(i, "[3·hidden]", timesKnown(hidden, 3)))
		}
	}
	return err
}

// checkActivations gives kernels an alpha and a beta for each activation.
func (c *Call) checkActivations(count int) error {
	names := AttrAs[[]string](c.Attrs, "activations")
	if len(names) != count || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(gateFunctions, name) }) {
		return Invalidf("activations", "got %.40q; want %d of %s", names, count, strings.Join(gateFunctions, ", "))
	}
	for _, name := range [...]string{"activation_alpha", "activation_beta"} {
		switch n := len(AttrAs[[]float64](c.Attrs, name)); n {
		case 0:
			c.Attrs.Set(name, attr.Of(make([]float64, count)))
		case count:
		default:
			return Invalidf(name, "got %d values; want %d, one for each activation", n, count)
		}
	}
	if limit := c.Attrs.Float("clip"); !(limit >= 0) {
		return Invalidf("clip", "got %v; want 0 or more", limit)
	}
	return nil
}

package meta

import "github.com/opkit/opkit/attr"

//opgen:spell FusedConv2D

// fusedOps each do the work of several others in one pass over memory. A Program uses them by itself.
func fusedOps() []*Op {
	// These hold for a formula that does not magnify errors, as the usual activations do not.
	bound := Bound{Epsilons: 32, Of: OfLargestResult}
	productBound := Bound{Epsilons: 32, PerTerm: 1, Of: OfLargestResult}
	dtypes := SetOf(attr.Float32, attr.Float64)
	operands := Input{Name: "operands", Doc: "the formula's inputs x1, x2 and so on; each broadcasts to the output", Optional: true, List: true}
	finish := Optional("formula", "", "elementwise ops to apply last, written as for fused_elementwise; x0 is the result before them")

	conv, linear := opNamed(convOps(), "conv2d"), opNamed(linalgOps(), "linear")
	return []*Op{
		{
			Name: "fused_elementwise",
			Doc: "applies a chain of elementwise ops, each of which rounds as it does alone. " +
				"Its error bound, like those of the other fused ops, assumes that the chain does not magnify errors.",
			Example: "x='[1,-2,3]' x=1 formula='add(x0,x1);multiply(t0,0.5);relu(t1)'",
			Inputs:  []Input{{Name: "x", Doc: "up to 8, of one dtype, which broadcast", List: true}},
			Attrs: []Attr{Required[string]("formula", "up to 24 steps, which take numbers, the inputs x0, x1... and the earlier steps t0, t1...; "+
				"meta.FormulaStep lists the ops")},
			Outputs: oneOutput(), DTypes: dtypes, Bound: bound, Elementwise: true,
			Infer: func(c *Call) error {
				if err := c.checkFormula(len(c.In)); err != nil {
					return err
				}
				return BroadcastInferMeta(c.In[0].DType, &c.Out[0], c.In...)
			},
		},
		{
			Name: "fused_conv2d",
			Doc: "applies a formula to the result of conv2d. It may use Winograd's method, in which the rounding errors, " +
				"NaNs and infinities of one pixel spread to nearby pixels. Its error bound applies to the result before the formula.",
			Example: conv.Example + " formula='subtract(x0,10);relu(t0)'",
			Inputs:  append(conv.Inputs, operands), Attrs: append(conv.Attrs, finish),
			Outputs: oneOutput(), DTypes: dtypes, LayoutFrom: "data_format", Bound: productBound,
			Infer: thenFormula(inferConv2D), Work: conv.Work,
		},
		{
			Name:    "fused_linear",
			Doc:     "applies a formula to x·weight + bias.",
			Example: "x='[[1,2]]' weight='[[1,0,-1],[0,1,-1]]' operands='[[1,1,1]]' formula='add(x0,x1);relu(t0)'",
			Inputs:  append(linear.Inputs, operands), Attrs: []Attr{linear.Attrs[linear.AttrIndex("transpose_weight")], finish},
			Outputs: oneOutput(), DTypes: dtypes, Bound: productBound,
			Infer: thenFormula(inferLinear), Work: linear.Work,
		},
	}
}

// thenFormula extends an Infer to an op whose last input is a formula's operands.
func thenFormula(infer func(*Call) error) func(*Call) error {
	return func(c *Call) error {
		if err := infer(c); err != nil {
			return err
		}
		count, err := c.checkOperands()
		if err != nil {
			return err
		}
		return c.checkFormula(1 + count)
	}
}

// checkOperands wants the last input's tensors to broadcast to the output, and counts them.
func (c *Call) checkOperands() (int, error) {
	operands, out := c.In[len(c.Op.Inputs)-1:], &c.Out[0]
	if operands[0] == nil {
		if len(operands) > 1 {
			return 0, Invalidf("operands", "the first is missing")
		}
		return 0, nil
	}
	for _, t := range operands {
		if !t.UnknownRank && !out.UnknownRank && !expandsTo(t.Dims, out.Dims) {
			return 0, Invalidf("operands", "got shape %v; want one that broadcasts to the output's, %v", shapeText(t.Dims), shapeText(out.Dims))
		}
	}
	return len(operands), nil
}

func (c *Call) checkFormula(inputs int) error {
	if err := c.formula.Parse(c.Attrs.Text("formula"), inputs); err != nil {
		return err
	}
	return c.checkSameDType()
}

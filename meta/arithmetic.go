package meta

import "github.com/opkit/opkit/attr"

func arithmeticOps() []*Op {
	return []*Op{
		binaryOp("add", Numbers, "adds x and y. Integers wrap."),
		binaryOp("subtract", Numbers, "subtracts y from x. Integers wrap."),
		binaryOp("multiply", Numbers, "multiplies x by y. Integers wrap."),
		binaryOp("add_relu", Reals, "gives x + y where that is above 0, and otherwise 0, also for NaN."),
		{
			Name:    "scale",
			Doc:     "gives scale*x + bias. With a bias of 0 that is exactly scale*x.",
			Example: "x='[1,2,3]' scale=2 bias=1",
			Inputs:  []Input{{Name: "x"}},
			Attrs: []Attr{
				{Name: "scale", Doc: "the factor", Kind: attr.KindScalar, Default: attr.Of(attr.ScalarOf(1)), Positional: true},
				Optional("bias", attr.ScalarOf(0), "the term to add"),
				Optional("bias_after_scale", true, "false gives scale*(x + bias)"),
			},
			Outputs: oneOutput(), DTypes: Numbers, Exact: true, Elementwise: true,
			Infer: func(c *Call) error {
				c.Out[0].SetLike(c.In[0])
				if err := c.fitScalar("scale", computeType(c.In[0].DType)); err != nil {
					return err
				}
				return c.fitScalar("bias", computeType(c.In[0].DType))
			},
		},
	}
}

// computeType is the dtype in which arithmetic on dtype is done.
func computeType(dtype attr.DataType) attr.DataType {
	if dtype == attr.Float16 || dtype == attr.BFloat16 {
		return attr.Float32
	}
	return dtype
}

// fitScalar converts a Scalar attribute to dtype, so that kernels need no check.
func (c *Call) fitScalar(name string, dtype attr.DataType) error {
	s := c.Attrs.Scalar(name)
	if c.defers(s) {
		return nil
	}
	s, err := s.To(dtype)
	if err != nil {
		return &ArgError{Arg: name, Err: err}
	}
	c.Attrs.Set(name, attr.Of(s))
	return nil
}

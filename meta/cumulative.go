package meta

import "github.com/opkit/opkit/attr"

//opgen:spell ArgMin CumSum CumProd LogCumSumExp

func cumulativeOps() []*Op {
	const order = " Floats are accumulated in order, in float64. Integers wrap."
	exclusive := Optional("exclusive", false, "leave each element out of its own result")
	reverse := Optional("reverse", false, "run from the last element to the first")
	running := func(name string, dtypes DTypeSet, bound Bound, doc string) *Op {
		return &Op{
			Name: name, Doc: doc, Example: reductionExample + " axis=1",
			Inputs: []Input{{Name: "x"}},
			Attrs: []Attr{
				positional(Optional("axis", int64(-1), "the axis to run along")),
				Optional("flatten", false, "make all of x one row first, whatever the axis"),
				exclusive, reverse,
			},
			Outputs: oneOutput(), DTypes: dtypes, Exact: bound == Bound{}, Bound: bound, Infer: inferRunning,
		}
	}

	prod := reductionOp("prod", Reals, Bound{Epsilons: 1, PerTerm: 1},
		"multiplies the elements along some axes. Integers wrap, and an empty product is 1.")
	prod.Exact = true
	prod.Infer = func(c *Call) error { return c.reduce(c.In[0].DType, true) }
	return []*Op{
		prod,
		running("cumsum", Reals, Bound{}, "gives the running sums along an axis."+order),
		running("logcumsumexp", Floats, Bound{Epsilons: 64, Of: OfLargestResult}, "gives log(cumsum(exp(x))), without its overflow."),
		{
			Name:    "cumprod",
			Doc:     "gives the running products along an axis." + order,
			Example: reductionExample + " dim=1",
			Inputs:  []Input{{Name: "x"}},
			Attrs:   []Attr{positional(Optional("dim", int64(-1), "the axis to run along")), exclusive, reverse},
			Outputs: oneOutput(), DTypes: Reals, Exact: true,
			Infer: func(c *Call) error { return c.sameAlong("dim") },
		},
		argExtremeOp("argmin", "gives the index of the first smallest element along an axis. NaN ranks lowest."),
	}
}

func inferRunning(c *Call) error {
	if x := c.In[0]; c.Attrs.Bool("flatten") {
		c.Attrs.Set("axis", attr.Of(int64(0)))
		c.Out[0].derive(x, x.DType, x.Len())
		return nil
	}
	return c.sameAlong("axis")
}

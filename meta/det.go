package meta

func detOp() *Op {
	return &Op{
		Name:    "det",
		Doc:     "gives the determinants of square matrices, by Gaussian elimination with partial pivoting, in float64.",
		Example: "x='[[1,2],[3,4]]'",
		Inputs:  []Input{{Name: "x", Doc: "[..., n, n]"}},
		Outputs: oneOutput(), DTypes: Floats, Exact: true,
		Infer: func(c *Call) error {
			x, batch := c.In[0], c.In[0].Rank()-2
			switch {
			case x.UnknownRank:
				return c.giveUnknownRank(x.DType)
			case batch < 0 || !dimsAgree(x.Dims[batch], x.Dims[batch+1]):
				return Invalidf("x", "got shape %v; want square matrices, as [..., n, n]", shapeText(x.Dims))
			}
			c.Out[0].derive(x, x.DType, x.Dims[:batch]...)
			return nil
		},
		Work: func(c *Call) int {
			x := c.In[0]
			return max(c.Out[0].Len(), cappedProduct(x.Len(), x.Dims[x.Rank()-1]))
		},
	}
}

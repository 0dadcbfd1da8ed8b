package meta

import "github.com/opkit/opkit/attr"

func rowwiseOps() []*Op {
	return []*Op{
		{
			Name: "rowwise_add", Doc: "adds vec to each row of x. A row is everything after the first dim.",
			Example: "x='[[1,2],[3,4]]' vec='[10,20]'",
			Inputs:  []Input{{Name: "x", Promote: true}, {Name: "vec", Doc: "of any shape, with as many elements as a row", Promote: true}},
			Outputs: oneOutput(), DTypes: Numbers, Exact: true, Infer: inferRowwiseAdd,
		},
		rowSumOp("colwise_sum", "sums the rows of x into one vector. A row is everything after the first dim. Integers wrap.", Numbers, rowWidth),
		rowSumOp("rowwise_sum", "sums each row of the matrix x. Integers wrap.", Numbers, matrixRows),
		rowSumOp("rowwise_mean", "averages each row of the matrix x. The mean of no elements is NaN.", Floats|Complexes, matrixRows),
	}
}

func inferRowwiseAdd(c *Call) error {
	x, vec := c.In[0], c.In[1]
	width, err := rowWidth(x)
	if err != nil {
		return err
	}
	if n := vec.Len(); n != width && n != Unknown && width != Unknown {
		return Invalidf("vec", "has %d elements; want %d, the width of a row of %v", n, width, *x)
	}
	c.Out[0].SetLike(x)
	c.Out[0].DType = c.Promoted
	return nil
}

// rowSumOp defines a sum that gives a vector. Its bound is that of pairwise summation of 2^32 terms.
func rowSumOp(name, doc string, dtypes DTypeSet, length func(x *Tensor) (int, error)) *Op {
	return &Op{
		Name: name, Doc: doc, Example: "x='[[1,2,3],[4,5,6]]'",
		Inputs: []Input{{Name: "x"}}, Outputs: oneOutput(),
		DTypes: dtypes, Exact: true, Bound: Bound{Epsilons: 16, Of: OfTerms},
		Infer: func(c *Call) error {
			n, err := length(c.In[0])
			c.Out[0].Set(c.In[0].DType, c.In[0].Layout, n)
			return err
		},
	}
}

func rowWidth(x *Tensor) (int, error) {
	switch {
	case x.UnknownRank:
		return Unknown, nil
	case x.Rank() == 0:
		return 0, Invalidf("x", "a 0-d tensor has no rows; want rank 1 or more")
	}
	return Product(x.Dims[1:]), nil
}

func matrixRows(x *Tensor) (int, error) {
	switch {
	case x.UnknownRank:
		return Unknown, nil
	case x.Rank() != 2:
		return 0, Invalidf("x", "got shape %v; want rank 2", attr.Ints(x.Dims...))
	}
	return x.Dims[0], nil
}

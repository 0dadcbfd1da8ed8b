package meta

import "github.com/opkit/opkit/attr"

//opgen:spell IsNaN IsInf IsFinite

func logicOps() []*Op {
	truths := SetOf(attr.Bool)
	test := func(name, doc string) *Op {
		op := withExample(unaryOp(name, Floats, Bound{}, doc), "x='[1,inf,nan]'")
		op.Infer = sameButFor(attr.Bool)
		return op
	}
	logical := func(name, doc string) *Op {
		return withExample(binaryOp(name, truths, doc), "x='bool:[true,true,false]' y='bool:[true,false,false]'")
	}
	bitwise := func(name, doc string) *Op {
		return withExample(binaryOp(name, Integers|truths, doc), "x='uint8:[12,255]' y='uint8:[10,1]'")
	}
	shift := func(name, doc, arithmetic string) *Op {
		op := binaryOp(name, Integers, doc+" A y that is negative, or the dtype's width or more, shifts all of them out.")
		op.Attrs = []Attr{Optional("is_arithmetic", true, arithmetic)}
		return withExample(op, "x='int32:[8,-8]' y='int32:[1,2]'")
	}
	bitcast := unaryOp("bitcast", AllDTypes, Bound{}, "reads the bits of each element of x as another dtype.")
	bitcast.Example += " dtype=uint32"
	bitcast.Attrs, bitcast.Infer = []Attr{Required[attr.DataType]("dtype", "of the same size as that of x, and not bool")}, inferBitcast
	return []*Op{
		{
			Name:    "where",
			Doc:     "takes x where the condition is true, and y elsewhere. All three broadcast.",
			Example: "condition='bool:[true,false]' x='[1,2]' y='[10,20]'",
			Inputs:  []Input{{Name: "condition", Doc: "of dtype bool"}, {Name: "x", Promote: true}, {Name: "y", Promote: true}},
			Outputs: oneOutput(), DTypeFrom: "x", LayoutFrom: "x", Exact: true, Elementwise: true,
			Infer: func(c *Call) error {
				if dtype := c.In[0].DType; dtype != attr.Bool {
					return Invalidf("condition", "got %v; want bool, as the comparisons give", dtype)
				}
				return BroadcastInferMeta(c.Promoted, &c.Out[0], c.In[1], c.In[2], c.In[0])
			},
		},
		bitcast,
		test("isnan", "gives true where x is NaN."),
		test("isinf", "gives true where x is infinite, of either sign."),
		test("isfinite", "gives true where x is neither infinite nor NaN."),
		comparisonOp("equal", AllDTypes, "gives true where x equals y. NaN equals nothing."),
		comparisonOp("less_than", Reals|truths, "gives true where x is less than y."),
		comparisonOp("greater_than", Reals|truths, "gives true where x is greater than y."),
		comparisonOp("not_equal", AllDTypes, "gives true where x differs from y. NaN differs from everything."),
		comparisonOp("less_equal", Reals|truths, "gives true where x is at most y."),
		comparisonOp("greater_equal", Reals|truths, "gives true where x is at least y."),
		logical("logical_and", "gives true where both x and y are true."),
		logical("logical_or", "gives true where x or y is true, or both."),
		logical("logical_xor", "gives true where exactly one of x and y is true."),
		withExample(unaryOp("logical_not", truths, Bound{}, "gives true where x is false."), "x='bool:[true,false]'"),
		bitwise("bitwise_and", "keeps the bits that are set in both x and y."),
		bitwise("bitwise_or", "keeps the bits that are set in x or y, or both."),
		bitwise("bitwise_xor", "keeps the bits that are set in just one of x and y."),
		withExample(unaryOp("bitwise_not", Integers|truths, Bound{}, "flips every bit of x. For bool, it is logical_not."), "x='uint8:[12,255]'"),
		shift("bitwise_left_shift", "shifts the bits of x left by y.", "has no effect: a left shift always fills with zeros"),
		shift("bitwise_right_shift", "shifts the bits of x right by y.", "true fills with the sign bit, and false with zeros"),
	}
}

func inferBitcast(c *Call) error {
	from, to := c.In[0].DType, c.Attrs.DType("dtype")
	if !Numbers.Has(to) || to.Size() != from.Size() {
		return Invalidf("dtype", "got %v; want a type of number with the size of %v", to, from)
	}
	c.Out[0].SetLike(c.In[0])
	c.Out[0].DType = to
	return nil
}

func comparisonOp(name string, dtypes DTypeSet, doc string) *Op {
	op := binaryOp(name, dtypes, doc)
	op.Example = "x='[1,2,3]' y=2"
	op.Infer = func(c *Call) error { return BroadcastInferMeta(attr.Bool, &c.Out[0], c.In...) }
	return op
}

package meta

import (
	"math"

	"github.com/opkit/opkit/attr"
)

func elementwiseOps() []*Op {
	abs := unaryOp("abs", Numbers, Bound{}, "gives the magnitude of x, which is real for complex x. The most negative integer stays as it is.")
	abs.Infer = inferAbs

	pow := unaryOp("pow", Reals, Bound{Epsilons: 4}, "raises x to the power y. Integers wrap, and take no negative y.")
	pow.Example += " y=2"
	pow.Attrs, pow.Infer = []Attr{Required[attr.Scalar]("y", "the exponent")}, inferPow

	clip := unaryOp("clip", Reals, Bound{}, "limits x to the range from min to max.")
	clip.Example += " min=1 max=3"
	clip.Attrs, clip.Infer = []Attr{
		positional(Optional("min", attr.ScalarOf(math.Inf(-1)), "the lowest result")),
		positional(Optional("max", attr.ScalarOf(math.Inf(1)), "the highest result")),
	}, inferClip

	ordered := Reals | SetOf(attr.Bool)
	return []*Op{
		abs, pow, clip,
		binaryOp("divide", Numbers, "divides x by y. Integers round toward zero, and a y of 0 is an error for them."),
		binaryOp("maximum", Reals, "gives the larger of x and y, or NaN if either is. 0 is above -0."),
		binaryOp("minimum", Reals, "gives the smaller of x and y, or NaN if either is. -0 is below 0."),
		unaryOp("sqrt", Floats, Bound{}, "gives the square root of x."),
		unaryOp("rsqrt", Floats, Bound{Epsilons: 2}, "gives 1/sqrt(x)."),
		unaryOp("exp", Floats, Bound{Epsilons: 2}, "raises e to the power x."),
		unaryOp("log", Floats, Bound{Epsilons: 2}, "gives the natural logarithm of x."),
		unaryOp("erf", Floats, Bound{Epsilons: 2}, "gives the error function of x."),
		comparisonOp("equal", AllDTypes, "tells where x equals y. NaN equals nothing."),
		comparisonOp("less_than", ordered, "tells where x is below y."),
		comparisonOp("greater_than", ordered, "tells where x is above y."),
		{
			Name:    "where",
			Doc:     "takes x where the condition holds, and y elsewhere. All three broadcast.",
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
	}
}

// unaryOp defines an elementwise op on one tensor. With no bound it is exact.
func unaryOp(name string, dtypes DTypeSet, bound Bound, doc string) *Op {
	return &Op{
		Name: name, Doc: doc, Example: "x='[0.5,1,4]'",
		Inputs: []Input{{Name: "x"}}, Outputs: oneOutput(),
		DTypes: dtypes, Exact: bound == Bound{}, Bound: bound, Elementwise: true,
		Infer: sameAsFirst,
	}
}

func comparisonOp(name string, dtypes DTypeSet, doc string) *Op {
	op := binaryOp(name, dtypes, doc)
	op.Example = "x='[1,2,3]' y=2"
	op.Infer = func(c *Call) error { return BroadcastInferMeta(attr.Bool, &c.Out[0], c.In...) }
	return op
}

func inferAbs(c *Call) error {
	out := &c.Out[0]
	out.SetLike(c.In[0])
	switch out.DType {
	case attr.Complex64:
		out.DType = attr.Float32
	case attr.Complex128:
		out.DType = attr.Float64
	}
	return nil
}

func inferPow(c *Call) error {
	dtype := c.In[0].DType
	if y := c.Attrs.Scalar("y"); dtype.IsInteger() && y.Float() < 0 && !c.defers(y) {
		return Invalidf("y", "got %s; want 0 or more for %v, or cast x to a float", y.Text(), dtype)
	}
	c.Out[0].SetLike(c.In[0])
	return c.fitScalar("y", computeType(dtype))
}

func inferClip(c *Call) error {
	c.Out[0].SetLike(c.In[0])
	dtype := computeType(c.In[0].DType)
	low, high := c.Attrs.Scalar("min"), c.Attrs.Scalar("max")
	if c.defers(low) || c.defers(high) {
		return nil
	}
	if dtype.IsInteger() {
		highest := uint64(math.MaxUint64) >> (64 - 8*dtype.Size())
		lowest := int64(0)
		if dtype.IsSigned() {
			highest >>= 1
			lowest = ^int64(highest)
		}
		if math.IsInf(low.Float(), -1) {
			c.Attrs.Set("min", attr.Of(attr.ScalarOf(lowest)))
		}
		if math.IsInf(high.Float(), 1) {
			c.Attrs.Set("max", attr.Of(attr.ScalarOf(highest)))
		}
	}
	for _, name := range [...]string{"min", "max"} {
		if err := c.fitScalar(name, dtype); err != nil {
			return err
		}
	}
	if !inOrder(c.Attrs.Scalar("min"), c.Attrs.Scalar("max")) {
		return Invalidf("", "got min %s and max %s; want two numbers, with min at most max", low.Text(), high.Text())
	}
	return nil
}

// inOrder reports whether a <= b, for scalars of one real dtype.
func inOrder(a, b attr.Scalar) bool {
	switch {
	case a.DType().IsFloat():
		return a.Float() <= b.Float()
	case a.DType().IsSigned():
		low, _ := a.Int()
		high, _ := b.Int()
		return low <= high
	}
	low, _ := attr.ScalarAs[uint64](a)
	high, _ := attr.ScalarAs[uint64](b)
	return low <= high
}

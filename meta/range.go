package meta

import (
	"math"

	"github.com/opkit/opkit/attr"
)

// rangeOps limit the range of each element.
func rangeOps() []*Op {
	abs := unaryOp("abs", Numbers, Bound{}, "gives the magnitude of x, which is real for complex x. The most negative integer stays as it is.")
	abs.Infer = inferAbs

	clip := unaryOp("clip", Reals, Bound{}, "limits x to the range from min to max.")
	clip.Example += " min=1 max=3"
	clip.Attrs, clip.Infer = []Attr{
		positional(Optional("min", attr.ScalarOf(math.Inf(-1)), "the lowest result")),
		positional(Optional("max", attr.ScalarOf(math.Inf(1)), "the highest result")),
	}, inferClip

	return []*Op{
		abs, clip,
		binaryOp("maximum", Reals, "gives the larger of x and y, or NaN if either is. 0 is above -0."),
		binaryOp("minimum", Reals, "gives the smaller of x and y, or NaN if either is. -0 is below 0."),
	}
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

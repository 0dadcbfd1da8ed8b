package meta

import "github.com/opkit/opkit/attr"

// divisionOps are the quotients, remainders and powers.
func divisionOps() []*Op {
	division := func(name, doc string) *Op {
		return withExample(binaryOp(name, Reals, doc+" A y of 0 is an error for integers."), "x='[7,-7]' y=2")
	}
	pow := unaryOp("pow", Reals, Bound{Epsilons: 4}, "raises x to the power y. Integers wrap, and take no negative y.")
	pow.Example += " y=2"
	pow.Attrs, pow.Infer = []Attr{Required[attr.Scalar]("y", "the exponent")}, inferPow

	power := binaryOp("elementwise_pow", Reals,
		"raises x to the power y. Integers wrap, and with a negative y they give 0 unless x is 1 or -1.")
	power.Example, power.Exact, power.Bound = "x='[2,3,4]' y='[3,2,0.5]'", false, Bound{Epsilons: 4}
	return []*Op{
		pow, power,
		binaryOp("divide", Numbers, "divides x by y. Integers round toward zero, and a y of 0 is an error for them."),
		division("floor_divide", "divides x by y, and rounds down."),
		division("remainder", "gives what is left of x after floor_divide, which has the sign of y, as Python's % does."),
		division("fmod", "gives what is left of x after a division that rounds toward zero, which has the sign of x, as Go's % does."),
	}
}

func inferPow(c *Call) error {
	dtype := c.In[0].DType
	if y := c.Attrs.Scalar("y"); dtype.IsInteger() && y.Float() < 0 && !c.defers(y) {
		return Invalidf("y", "got %s; want 0 or more for %v, or cast x to a float", y.Text(), dtype)
	}
	c.Out[0].SetLike(c.In[0])
	return c.fitScalar("y", computeType(dtype))
}

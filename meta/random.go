package meta

import (
	"github.com/opkit/opkit/attr"
)

func randomOps() []*Op {
	mean, std := Optional("mean", 0.0, "the centre"), Optional("std", 1.0, "the standard deviation, 0 or more")
	return []*Op{
		randomOp(Op{
			Name: "uniform", Doc: "draws numbers uniformly from [min, max). No value equals max, even after rounding.",
			Example: "shape=2,3 min=0 max=1 seed=7", DTypes: Floats, Infer: inferUniform,
			Attrs: []Attr{
				shapeAttr(),
				Optional("min", attr.ScalarOf(-1), "the lowest value"),
				Optional("max", attr.ScalarOf(1), "the limit that all values stay below"),
			},
		}, attr.Float32),
		randomOp(Op{
			Name: "gaussian", Doc: "draws from a normal distribution. Each part of a complex number has the given mean, and std/sqrt(2).",
			Example: "shape=2,3 seed=7", DTypes: Floats | Complexes, Attrs: []Attr{shapeAttr(), mean, std},
			Infer: func(c *Call) error {
				return GaussianInferMeta(c.shape(), c.Attrs.Float("mean"), c.Attrs.Float("std"), c.KeyDType, &c.Out[0], c.Config)
			},
		}, attr.Float32),
		randomOp(Op{
			Name: "truncated_gaussian_random", Doc: "draws from the part of a normal distribution that lies within mean ± 2*std.",
			Example: "shape=2,3 std=0.02 seed=7", DTypes: Floats, Attrs: []Attr{shapeAttr(), mean, std},
			Infer: func(c *Call) error {
				return TruncatedGaussianRandomInferMeta(c.shape(), c.Attrs.Float("mean"), c.Attrs.Float("std"), c.KeyDType, &c.Out[0], c.Config)
			},
		}, attr.Float32),
		randomOp(Op{
			Name: "randint", Doc: "draws integers uniformly from [low, high).", Example: "low=1 high=7 shape=10 seed=7", DTypes: Integers,
			Attrs: []Attr{
				Required[int64]("low", "the lowest value"), Required[int64]("high", "one more than the highest value"), shapeAttr(),
			},
			Infer: func(c *Call) error {
				return RandintInferMeta(c.Attrs.Int("low"), c.Attrs.Int("high"), c.shape(), c.KeyDType, &c.Out[0], c.Config)
			},
		}, attr.Int64),
		randomOp(Op{
			Name: "randperm", Doc: "gives the numbers from 0 to n-1 in random order, with every permutation equally likely.", Example: "n=10 seed=7",
			DTypes: Reals, Attrs: []Attr{Required[int64]("n", "the length; every number below it must be exact in the dtype")},
			Infer: func(c *Call) error { return RandpermInferMeta(c.Attrs.Int("n"), c.KeyDType, &c.Out[0]) },
		}, attr.Int64),
	}
}

// randomOp adds what all the random ops share.
func randomOp(op Op, dtype attr.DataType) *Op {
	op.Attrs = append(op.Attrs,
		Optional("seed", int64(0), "0 advances the Runtime's generator; any other seed always gives the same values"),
		dtypeAttr(dtype),
	)
	op.Outputs, op.DTypeFrom, op.Exact, op.Random, op.Infer = oneOutput(), "dtype", true, true, dtypeFirst(op.Infer)
	return &op
}

// inferUniform leaves min and max in the output's dtype. Rounding min up keeps
// every value at or above it; rounding max to nearest keeps every value below it.
func inferUniform(c *Call) error {
	dtype, givenMin, givenMax := c.KeyDType, c.Attrs.Scalar("min"), c.Attrs.Scalar("max")
	if err := UniformRandomInferMeta(c.shape(), dtype, &c.Out[0], c.Config); err != nil || c.defers(givenMin) || c.defers(givenMax) {
		return err
	}
	low, err := finiteIn(dtype, "min", givenMin)
	if err != nil {
		return err
	}
	high, err := finiteIn(dtype, "max", givenMax)
	if err != nil {
		return err
	}
	if low.Float() < givenMin.Float() {
		low = low.Next(1)
	}
	if low.Float() >= high.Float() {
		return Invalidf("max", "no %v lies in [%s, %s); want max above min", dtype, givenMin.Text(), givenMax.Text())
	}
	c.Attrs.Set("min", attr.Of(low))
	c.Attrs.Set("max", attr.Of(high))
	return nil
}

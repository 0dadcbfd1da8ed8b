package meta

import (
	"math"
	"math/big"

	"github.com/opkit/opkit/attr"
)

func arangeOps() []*Op {
	return []*Op{{
		Name:    "arange",
		Doc:     "counts from start up to, but not including, end. Element i is start + i·step, for floats worked out in float64. There are ceil((end - start)/step), so rounding can make the last float reach end: 1 to 1.3 by 0.1 gives four.",
		Example: "start=0 end=10 step=3",
		Attrs: []Attr{
			Required[attr.Scalar]("start", "the first value"),
			Required[attr.Scalar]("end", "the bound, which is left out"),
			Optional("step", attr.ScalarOf(1), "the distance between values; a negative one counts down"),
			Optional("dtype", attr.Undefined, "by default int64 if start, end and step are all integers, and otherwise float32"),
		},
		Outputs: oneOutput(), DTypes: Reals, DTypeFrom: "dtype", Exact: true, Infer: inferArange,
	}}
}

// inferArange gives kernels a float64 start and step, or for integers a start
// of the output's dtype and an int64 step.
func inferArange(c *Call) error {
	start, end, step := c.Attrs.Scalar("start"), c.Attrs.Scalar("end"), c.Attrs.Scalar("step")
	dtype := c.Attrs.DType("dtype")
	if dtype == attr.Undefined {
		if dtype = attr.Float32; SetOf(start.DType(), end.DType(), step.DType())&^Integers == 0 {
			dtype = attr.Int64
		}
		c.Attrs.Set("dtype", attr.Of(dtype))
	}
	count, err := Unknown, error(nil)
	switch {
	case !Reals.Has(dtype):
		err = Invalidf("dtype", "got %v; want one of %v", dtype, Reals)
	case c.defers(start), c.defers(end), c.defers(step):
	case step.Complex() == 0:
		err = Invalidf("step", "got 0; want a step that moves toward end")
	case dtype.IsFloat():
		count, err = c.countFloats(dtype)
	default:
		count, err = c.countIntegers(dtype)
	}
	c.Out[0].Set(dtype, attr.NCHW, count)
	return err
}

func (c *Call) countFloats(dtype attr.DataType) (int, error) {
	var values [3]float64
	for i, name := range [...]string{"start", "end", "step"} {
		if err := c.fitScalar(name, attr.Float64); err != nil {
			return 0, err
		}
		if values[i] = c.Attrs.Scalar(name).Float(); math.IsNaN(values[i]) || math.IsInf(values[i], 0) {
			return 0, Invalidf(name, "got %v; want a finite number", values[i])
		}
	}
	start, end, step := values[0], values[1], values[2]
	count := math.Ceil((end - start) / step)
	switch {
	case count <= 0:
		return 0, nil
	case count >= math.MaxInt:
		return 0, Invalidf("", "%g elements are too many: their size overflows 64 bits", count)
	}
	if _, err := attr.ScalarOf(start).To(dtype); err != nil {
		return 0, &ArgError{Arg: "start", Err: err}
	}
	if _, err := attr.ScalarOf(start + float64((count-1)*step)).To(dtype); err != nil {
		return 0, Invalidf("end", "the last value, %w", err)
	}
	return int(count), nil
}

func (c *Call) countIntegers(dtype attr.DataType) (int, error) {
	endType := attr.Int64
	if c.Attrs.Scalar("end").Float() > 0 {
		endType = attr.Uint64
	}
	var start, end, step big.Int
	for _, a := range [...]struct {
		name  string
		dtype attr.DataType
		value *big.Int
	}{{"start", dtype, &start}, {"end", endType, &end}, {"step", attr.Int64, &step}} {
		if err := c.fitScalar(a.name, a.dtype); err != nil {
			return 0, err
		}
		a.value.SetString(c.Attrs.Scalar(a.name).Text(), 10)
	}
	span := end.Sub(&end, &start)
	if span.Sign() != step.Sign() {
		return 0, nil
	}
	steps := span.Quo(span.Sub(span, big.NewInt(int64(step.Sign()))), &step)
	if !steps.IsInt64() || steps.Int64() == math.MaxInt {
		return 0, Invalidf("", "the elements are too many: their size overflows 64 bits")
	}
	last := start.Add(&start, step.Mul(&step, steps))
	lastValue := attr.ScalarOf(last.Uint64())
	if last.Sign() < 0 {
		lastValue = attr.ScalarOf(last.Int64())
	}
	if _, err := lastValue.To(dtype); err != nil {
		return 0, Invalidf("end", "the last value, %w", err)
	}
	return int(steps.Int64()) + 1, nil
}

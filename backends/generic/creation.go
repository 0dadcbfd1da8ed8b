package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// fillGrain counts bytes, and is a whole number of elements of every dtype.
const fillGrain = 256 << 10

func creationKernels() []kernelapi.Kernel {
	given := func(c *kernelapi.Call) error { return fillWith(c, c.Attrs.Scalar("value")) }
	zeros := func(c *kernelapi.Call) error { return fillWith(c, attr.ScalarOf(0)) }
	ones := func(c *kernelapi.Call) error { return fillWith(c, attr.ScalarOf(1)) }
	return slices.Concat(
		forAllDTypes("full", given), forAllDTypes("full_like", given), forAllDTypes("set_constant", given),
		forAllDTypes("empty", zeros), forAllDTypes("zeros_like", zeros), forAllDTypes("ones_like", ones),
		forAllDTypes("eye", eye), forAllDTypes("assign_value", assignValue), forAllDTypes("full_int_array", fullIntArray),
	)
}

func fillWith(c *kernelapi.Call, value attr.Scalar) error {
	out := c.Out[0].Data
	value, err := value.To(c.Out[0].DType)
	switch {
	case err != nil || len(out) == 0:
	case len(out) <= fillGrain:
		fillBytes(out, value)
	default:
		c.Parallel(len(out), fillGrain, func(lo, hi int) { fillBytes(out[lo:hi], value) })
	}
	return err
}

// fillBytes writes one element, and copies what it has until that is too much to stay in the cache.
func fillBytes(out []byte, value attr.Scalar) {
	const cached = 8 << 10
	first := value.AppendBytes(out[:0])
	if slices.Max(first) == 0 {
		clear(out)
		return
	}
	for done := len(first); done < len(out); {
		done += copy(out[done:], out[:min(done, cached)])
	}
}

func eye(c *kernelapi.Call) error {
	out := c.Out[0]
	one, err := attr.ScalarOf(1).To(out.DType)
	if err != nil {
		return err
	}
	step, diagonal := (out.Dims[1]+1)*out.DType.Size(), min(out.Dims[0], out.Dims[1])
	c.Parallel(len(out.Data), fillGrain, func(lo, hi int) {
		clear(out.Data[lo:hi])
		for i := (lo + step - 1) / step; i < diagonal && i*step < hi; i++ {
			one.AppendBytes(out.Data[:i*step])
		}
	})
	return nil
}

func assignValue(c *kernelapi.Call) error {
	out := c.Out[0].Data[:0]
	for _, value := range meta.AttrAs[[]attr.Scalar](c.Attrs, "values") {
		out = value.AppendBytes(out)
	}
	return nil
}

func fullIntArray(c *kernelapi.Call) error {
	out := c.Out[0].Data[:0]
	for _, n := range c.Attrs.Ints("value") {
		value, err := attr.ScalarOf(n).To(c.Out[0].DType)
		if err != nil {
			return err
		}
		out = value.AppendBytes(out)
	}
	return nil
}

package compare

import (
	"math"

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Agree compares the outputs of two kernels with no reference. They may differ by the op's bound, or by the
// tolerances of a custom op's cases. A bound on the sizes of the terms is taken of the result, which is stricter.
func Agree(c *cases.Case, given []kernelapi.Case, want, got []kernelapi.Tensor) error {
	e := sameBits(c.Op, want)
	var absolute, relative float64
	for i := range given {
		absolute, relative = max(absolute, given[i].AbsTolerance), max(relative, given[i].RelTolerance)
	}
	if err := e.Check(got); err == nil || c.Op.Bound == (meta.Bound{}) && absolute+relative == 0 {
		return err
	}
	for i, out := range want {
		if rounds(out.Tensor) {
			sizes := sizesOf(out)
			bound := allowance(c.Op.Bound, float64(c.Work)/float64(max(c.Out[0].Len(), 1)), limitsOf(out.DType), sizes)
			e.allowed[i] = func(at int) float64 { return max(bound(at), absolute+relative*math.Abs(sizes[at])) }
		}
	}
	return e.Check(got)
}

package compare

import (
	"maps"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/kernelapi"
)

// ExpectAt is Expect for a kernel of reduced precision, unless that is 0. The case must come from Narrow.
func ExpectAt(precision attr.DataType, c *cases.Case, reference []kernelapi.Kernel, bundled bool) (*Expected, error) {
	if precision == 0 {
		return Expect(c, reference, bundled)
	}
	e, err := Expect(c, reference, false)
	if err != nil {
		return nil, err
	}
	sizes, err := runWide(withoutFormula(c), reference, math.Abs)
	if err != nil {
		return nil, err
	}
	of, terms := limitsOf(precision), max(1, float64(c.Work)/float64(max(c.Out[0].Len(), 1)))
	for i, full := range e.allowed {
		if full == nil {
			continue
		}
		sizes := sizesOf(sizes[i])
		e.allowed[i] = func(at int) float64 {
			allowed := full(at) + terms*of.smallestNormal // each product or partial sum may be flushed to zero
			if size := math.Abs(sizes[at]); size > 0 {
				allowed += 2 * of.epsilon * size
			}
			return allowed
		}
	}
	return e, nil
}

// withoutFormula leaves a fused op's product alone, since a formula may shrink the terms' sizes more than the error.
func withoutFormula(c *cases.Case) *cases.Case {
	bare := *c
	bare.Given = maps.Clone(c.Given)
	delete(bare.Given, "formula")
	return &bare
}

// Narrow returns a filled case without the inputs that the bound of a reduced precision
// does not cover: subnormal numbers become zero, and finite ones stay within its range.
func Narrow(precision attr.DataType, c *cases.Case) *cases.Case {
	if precision == 0 {
		return c
	}
	narrowed, of := *c, limitsOf(precision)
	narrowed.In = slices.Clone(c.In)
	for i, t := range c.In {
		if t.Data == nil || t.DType != attr.Float32 && t.DType != attr.BFloat16 {
			continue
		}
		data, width := slices.Clone(t.Data), t.DType.Size()
		for at, v := range float64s(t) {
			if size := math.Abs(v); size < of.smallestNormal {
				clear(data[at*width:][:width])
			} else if size > of.largest && !math.IsInf(v, 0) {
				attr.Elements[float32](data)[at] = float32(math.Copysign(of.largest, v))
			}
		}
		narrowed.In[i].Data = data
	}
	return &narrowed
}

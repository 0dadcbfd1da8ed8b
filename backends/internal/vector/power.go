package vector

import (
	"cmp"
	"fmt"

	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func init() { family(powerKernels) }

// shortPowers names the micro-kernels of the exponents that need no logarithm.
var shortPowers = map[float64]string{
	1: "copy", 2: "square", 3: "cube", 0.5: "root", -0.5: "inverse_root", -1: "reciprocal", -2: "inverse_square",
}

func powerKernels(m machine) []kernelapi.Kernel {
	kernels := m.mapped("elementwise_pow", functionMinWork, tensors)
	exponent := func(c *kernelapi.Call) float64 { return c.Attrs.Scalar("y").Float() }
	withExponent := func(c *kernelapi.Call, p *formula.Program) {
		tensors(c, p)
		p.Float(exponent(c))
	}
	for _, dtype := range meta.Reals.List() {
		loops := simd.Maps(dtype.String())
		kernels = append(kernels, kernelapi.Kernel{
			Op: "pow", DType: dtype, MinWork: searchMinWork,
			Run: func(c *kernelapi.Call) error {
				if short := loops[shortPowers[exponent(c)]]; short != nil {
					m.runMap(c, short, tensors)
				} else {
					m.runMap(c, cmp.Or(loops["pow"], loops["elementwise_pow"]), withExponent)
				}
				return nil
			},
			Accept: func(c *kernelapi.Call) error {
				if y := exponent(c); dtype.IsInteger() && loops[shortPowers[y]] == nil {
					return fmt.Errorf("it raises integers to the powers 1, 2 and 3, not to %g", y)
				}
				return nil
			},
		})
	}
	return kernels
}

package vector

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(logicKernels) }

func logicKernels(m machine) []kernelapi.Kernel {
	swapped := func(c *kernelapi.Call, p *formula.Program) {
		p.Tensor(c.In[1].Data, c.In[1].Dims)
		p.Tensor(c.In[0].Data, c.In[0].Dims)
	}
	kernels := slices.Concat(
		m.mapped("equal not_equal less_than less_equal isnan isinf isfinite where", searchMinWork, tensors),
		m.mappedAs("greater_than", "less_than", searchMinWork, swapped),
		m.mappedAs("greater_equal", "less_equal", searchMinWork, swapped),
		m.mapped("bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift", searchMinWork, tensors),
		either("is_arithmetic",
			m.mappedAs("bitwise_right_shift", "arithmetic_right_shift", searchMinWork, tensors),
			m.mappedAs("bitwise_right_shift", "logical_right_shift", searchMinWork, tensors)),
	)
	for _, name := range []string{"and", "or", "xor", "not"} {
		logical := m.mappedAs("logical_"+name, "bitwise_"+name, searchMinWork, tensors)
		kernels = append(kernels, slices.DeleteFunc(logical, func(k kernelapi.Kernel) bool { return k.DType != attr.Bool })...)
	}
	return kernels
}

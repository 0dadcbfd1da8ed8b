package generic

import (
	"github.com/opkit/opkit/kernelapi"
)

// rowwiseAddKernels are those of add, given x as a matrix and vec as one row.
func rowwiseAddKernels() (kernels []kernelapi.Kernel) {
	for _, add := range arithmeticKernels() {
		if add.Op != "add" {
			continue
		}
		kernels = append(kernels, kernelapi.Kernel{Op: "rowwise_add", DType: add.DType, Run: func(c *kernelapi.Call) error {
			x, vec, out := c.In[0], c.In[1], c.Out[0]
			matrix := []int{x.Dims[0], vec.Len()}
			x.Dims, vec.Dims, out.Dims = matrix, matrix[1:], matrix
			return add.Run(&kernelapi.Call{Op: add.Op, In: []kernelapi.Tensor{x, vec}, Out: []kernelapi.Tensor{out}, Env: c.Env})
		}})
	}
	return kernels
}

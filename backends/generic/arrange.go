package generic

import (
	"slices"

	"github.com/opkit/opkit/kernelapi"
)

// arrangeKernels move, pick and order elements.
func arrangeKernels() []kernelapi.Kernel {
	return slices.Concat(forAllDTypes("shape", shape))
}

func shape(c *kernelapi.Call) error {
	out := kernelapi.Values[int64](c.Out[0])
	for axis, dim := range c.In[0].Dims {
		out[axis] = int64(dim)
	}
	return nil
}

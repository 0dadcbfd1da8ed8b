package generic

import (
	"slices"

	"github.com/opkit/opkit/kernelapi"
)

// arrangeKernels move, pick and order elements.
func arrangeKernels() []kernelapi.Kernel {
	return slices.Concat(forAllDTypes("shape", shape), remapKernels(), scatterKernels(), orderKernels(), suppressionKernels())
}

func shape(c *kernelapi.Call) error {
	out := kernelapi.Values[int64](c.Out[0])
	for axis, dim := range c.In[0].Dims {
		out[axis] = int64(dim)
	}
	return nil
}

func clearOnAllThreads(c *kernelapi.Call, data []byte) {
	c.Parallel(len(data), fillGrain, func(lo, hi int) { clear(data[lo:hi]) })
}

// scalarInt reads a Scalar attribute that InferMeta has found to be a whole number.
func scalarInt(c *kernelapi.Call, name string) int { return int(kernelapi.ScalarAttr[int64](c, name)) }

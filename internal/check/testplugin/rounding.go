package testplugin

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/kernelapi"
)

// Rounding returns a float32 kernel of bfloat16 precision: generic's, after round has been at its first two inputs.
func Rounding(op string, round func(float32) float32) kernelapi.Kernel {
	full := genericKernel(op)
	reduced := full
	reduced.Precision, reduced.MinWork = attr.BFloat16, 0
	reduced.Run = func(c *kernelapi.Call) error {
		inner := *c
		inner.In = slices.Clone(c.In)
		for i := range 2 {
			values := slices.Clone(kernelapi.Values[float32](c.In[i]))
			for j, v := range values {
				values[j] = round(v)
			}
			inner.In[i].Data, inner.In[i].Constant = attr.Bytes(values), 0
		}
		return full.Run(&inner)
	}
	return reduced
}

// ToBFloat16 rounds as the bfloat16 instructions of x86 do, which take subnormal numbers for zero.
func ToBFloat16(v float32) float32 {
	if v > -0x1p-126 && v < 0x1p-126 {
		return 0
	}
	return attr.NewBF16(v).Float32()
}

func genericKernel(op string) kernelapi.Kernel {
	all := generic.New().Describe().Kernels
	return all[slices.IndexFunc(all, func(k kernelapi.Kernel) bool { return k.Op == op && k.DType == attr.Float32 })]
}

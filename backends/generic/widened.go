package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// pieceWork is about as many simple steps as repay handing them to a thread.
const pieceWork = 32 << 10

// grainFor is the number of items in a piece, if each takes so many steps.
func grainFor(steps int) int { return max(1, pieceWork/max(steps, 1)) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// kernelOf makes a kernel of a function that cannot fail, and spares it empty outputs.
func kernelOf[T attr.Element](op string, run func(c *kernelapi.Call)) kernelapi.Kernel {
	return kernelapi.Kernel{Op: op, DType: attr.DataTypeOf[T](), Run: func(c *kernelapi.Call) error {
		if len(c.Out[0].Data) > 0 {
			run(c)
		}
		return nil
	}}
}

// forFloats joins an op family's kernels for float32 and float64, and derives
// those for the half types.
func forFloats(single, double []kernelapi.Kernel) []kernelapi.Kernel {
	kernels := slices.Concat(single, double)
	for _, k := range single {
		kernels = append(kernels, widened(attr.Float16, k), widened(attr.BFloat16, k))
	}
	return kernels
}

// widened serves dtype with the kernel of a wider one, on copies of the tensors.
func widened(dtype attr.DataType, wide kernelapi.Kernel) kernelapi.Kernel {
	return kernelapi.Kernel{Op: wide.Op, DType: dtype, Run: func(c *kernelapi.Call) error {
		inner := *c
		inner.In, inner.Out = slices.Clone(c.In), slices.Clone(c.Out)
		for i, t := range c.In {
			if t.DType == dtype {
				inner.In[i] = castTo(c, t, wide.DType)
			}
		}
		for i, t := range c.Out {
			if t.DType == dtype {
				inner.Out[i] = emptyLike(t, wide.DType)
			}
		}
		if err := wide.Run(&inner); err != nil {
			return err
		}
		for i, t := range c.Out {
			if t.DType == dtype {
				castInto(c, inner.Out[i], t)
			}
		}
		return nil
	}}
}

func emptyLike(t kernelapi.Tensor, dtype attr.DataType) kernelapi.Tensor {
	t.DType, t.Data, t.Constant = dtype, make([]byte, t.Len()*dtype.Size()), 0
	return t
}

// castTo returns t in dtype, which is a copy only if it has another.
func castTo(c *kernelapi.Call, t kernelapi.Tensor, dtype attr.DataType) kernelapi.Tensor {
	if t.DType == dtype {
		return t
	}
	out := emptyLike(t, dtype)
	castInto(c, t, out)
	return out
}

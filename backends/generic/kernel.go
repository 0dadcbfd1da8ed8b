package generic

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// pieceWork is about as many simple steps as repay handing them to a thread.
const pieceWork = 32 << 10

// grainFor is the number of items in a piece, if each takes so many steps.
func grainFor(steps int) int { return max(1, pieceWork/max(steps, 1)) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// extended declares the extensions of its op that a kernel handles.
func extended(k kernelapi.Kernel, extensions ...string) kernelapi.Kernel {
	k.Extensions = extensions
	return k
}

// kernelOf makes a kernel of a function that cannot fail, and spares it empty outputs.
func kernelOf[T attr.Element](op string, run func(c *kernelapi.Call)) kernelapi.Kernel {
	return kernelapi.Kernel{Op: op, DType: attr.DataTypeOf[T](), Run: func(c *kernelapi.Call) error {
		if len(c.Out[0].Data) > 0 {
			run(c)
		}
		return nil
	}}
}

func clearOnAllThreads(c *kernelapi.Call, data []byte) {
	c.Parallel(len(data), fillGrain, func(lo, hi int) { clear(data[lo:hi]) })
}

// integersOf reads an int32 or int64 tensor. An absent one gives nil.
func integersOf(c *kernelapi.Call, t kernelapi.Tensor) []int64 {
	if !t.Present() {
		return nil
	}
	return kernelapi.Values[int64](castTo(c, t, attr.Int64))
}

// configured makes a kernel whose loop depends on the call's attributes.
func configured[T realNumber](op string, choose func(*kernelapi.Call) kernelapi.Kernel) kernelapi.Kernel {
	kernel := kernelOf[T](op, nil)
	kernel.Run = func(c *kernelapi.Call) error { return choose(c).Run(c) }
	return kernel
}

// forAllDTypes registers a kernel that needs no Go type for its elements.
func forAllDTypes(op string, run func(*kernelapi.Call) error) []kernelapi.Kernel {
	var kernels []kernelapi.Kernel
	for _, dtype := range attr.DataTypes() {
		kernels = append(kernels, kernelapi.Kernel{Op: op, DType: dtype, Run: run})
	}
	return kernels
}

// servingAs offers elementwise kernels for another dtype of the same size.
func servingAs(dtype attr.DataType, kernels []kernelapi.Kernel) []kernelapi.Kernel {
	for i := range kernels {
		kernels[i].DType = dtype
	}
	return kernels
}

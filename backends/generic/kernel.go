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

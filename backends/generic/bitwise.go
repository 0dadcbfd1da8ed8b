package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

func bitwiseKernels() []kernelapi.Kernel {
	return slices.Concat(
		bitwiseOf[uint8, int8](), bitwiseOf[uint16, int16](), bitwiseOf[uint32, int32](), bitwiseOf[uint64, int64](),
		truthKernels(), forAllDTypes("bitcast", copyBits),
	)
}

// truthKernels are the ops on bools, which they see as bytes of 0 or 1.
func truthKernels() []kernelapi.Kernel {
	negate := func(x, out []uint8) {
		for i, v := range x {
			out[i] = v ^ 1
		}
	}
	return servingAs(attr.Bool, []kernelapi.Kernel{
		kernelapi.Binary("logical_and", bitAnd[uint8]), kernelapi.Binary("bitwise_and", bitAnd[uint8]),
		kernelapi.Binary("logical_or", bitOr[uint8]), kernelapi.Binary("bitwise_or", bitOr[uint8]),
		kernelapi.Binary("logical_xor", bitXor[uint8]), kernelapi.Binary("bitwise_xor", bitXor[uint8]),
		kernelapi.Unary("logical_not", negate), kernelapi.Unary("bitwise_not", negate),
	})
}

// bitwiseOf serves the two integer types of one size, which differ only in shifting right.
func bitwiseOf[Unsigned, Signed integer]() []kernelapi.Kernel {
	shared := []kernelapi.Kernel{
		kernelapi.Binary("bitwise_and", bitAnd[Unsigned]),
		kernelapi.Binary("bitwise_or", bitOr[Unsigned]),
		kernelapi.Binary("bitwise_xor", bitXor[Unsigned]),
		kernelapi.Unary("bitwise_not", func(x, out []Unsigned) {
			for i, v := range x {
				out[i] = ^v
			}
		}),
		kernelapi.Binary("bitwise_left_shift", func(x, y, out []Unsigned) {
			for i := range out {
				out[i] = x[i] << y[i]
			}
		}),
	}
	logical := kernelapi.Binary("bitwise_right_shift", shiftRight[Unsigned])
	arithmetic := kernelapi.Binary("bitwise_right_shift", shiftRight[Signed])
	either := configured[Signed]("bitwise_right_shift", func(c *kernelapi.Call) kernelapi.Kernel {
		if c.Attrs.Bool("is_arithmetic") {
			return arithmetic
		}
		return logical
	})
	return slices.Concat(shared, servingAs(either.DType, slices.Clone(shared)), []kernelapi.Kernel{logical, either})
}

func bitAnd[T integer](x, y, out []T) {
	for i := range out {
		out[i] = x[i] & y[i]
	}
}

func bitOr[T integer](x, y, out []T) {
	for i := range out {
		out[i] = x[i] | y[i]
	}
}

func bitXor[T integer](x, y, out []T) {
	for i := range out {
		out[i] = x[i] ^ y[i]
	}
}

func shiftRight[T integer](x, y, out []T) {
	for i := range out {
		out[i] = x[i] >> uint64(y[i])
	}
}

// copyBits serves the ops that only describe their input anew.
func copyBits(c *kernelapi.Call) error {
	x, out := c.In[0].Data, c.Out[0].Data
	c.Parallel(len(out), 8*pieceWork, func(lo, hi int) { copy(out[lo:hi], x[lo:hi]) })
	return nil
}

package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// pieceFloats is pieceBytes in float32s.
const pieceFloats = pieceBytes / 4

func functionKernels(cache cache, wide bool) []kernelapi.Kernel {
	unary := func(op string, minWork int, loop func(dst, x []float32)) kernelapi.Kernel {
		k := kernelapi.Unary(op, func(x, out []float32) { loop(out, x) })
		k.MinWork = minWork
		return k
	}
	pairs := func(op string, loop binaryLoop[float32], rows rowsLoop[float32]) kernelapi.Kernel {
		return kernelapi.Kernel{Op: op, DType: attr.Float32, MinWork: searchMinWork, Run: newBinary(cache, loop, rows).run}
	}
	gelu, tanhGelu := unary("gelu", functionMinWork, geluLoop(wide)), unary("gelu", functionMinWork, simd.GeluTanhF32)
	exactGelu := gelu.Run
	gelu.Run = func(c *kernelapi.Call) error {
		if c.Attrs.Bool("approximate") {
			return tanhGelu.Run(c)
		}
		return exactGelu(c)
	}
	return []kernelapi.Kernel{
		gelu,
		unary("abs", arithmeticMinWork, simd.AbsF32),
		unary("relu", searchMinWork, simd.ReluF32),
		unary("sqrt", searchMinWork, simd.SqrtF32),
		unary("rsqrt", normMinWork, simd.RsqrtF32),
		unary("exp", functionMinWork, simd.ExpF32),
		unary("log", functionMinWork, simd.LogF32),
		unary("erf", functionMinWork, simd.ErfF32),
		unary("tanh", functionMinWork, simd.TanhF32),
		unary("sigmoid", functionMinWork, simd.SigmoidF32),
		unary("silu", functionMinWork, simd.SiluF32),
		pairs("divide", simd.DivF32, simd.DivRowsF32),
		pairs("maximum", simd.MaximumF32, simd.MaximumRowsF32),
		pairs("minimum", simd.MinimumF32, simd.MinimumRowsF32),
		float32Kernel("clip", searchMinWork, clip),
	}
}

// geluLoop returns the loop of the exact gelu. Both widths give the same bits.
func geluLoop(wide bool) func(dst, x []float32) {
	if !wide {
		return simd.GeluF32
	}
	return func(dst, x []float32) {
		whole := len(dst) &^ 15
		simd.GeluWideF32(dst[:whole], x)
		if whole < len(dst) {
			simd.GeluF32(dst[whole:], x[whole:])
		}
	}
}

// float32Kernel makes a kernel of a function of its first input and output.
func float32Kernel(op string, minWork int, run func(c *kernelapi.Call, x, out []float32)) kernelapi.Kernel {
	return kernelapi.Kernel{Op: op, DType: attr.Float32, MinWork: minWork, Run: func(c *kernelapi.Call) error {
		if out := kernelapi.Values[float32](c.Out[0]); len(out) > 0 {
			run(c, kernelapi.Values[float32](c.In[0]), out)
		}
		return nil
	}}
}

func clip(c *kernelapi.Call, x, out []float32) {
	low, high := kernelapi.ScalarAttr[float32](c, "min"), kernelapi.ScalarAttr[float32](c, "max")
	if len(out) <= pieceFloats {
		simd.ClipF32(out, x, low, high)
		return
	}
	c.Parallel(len(out), pieceFloats, func(lo, hi int) { simd.ClipF32(out[lo:hi], x[lo:hi], low, high) })
}

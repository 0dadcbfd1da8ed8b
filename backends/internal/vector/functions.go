package vector

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// pieceFloats is pieceBytes in float32s.
const pieceFloats = pieceBytes / 4

func init() { family(functionKernels) }

func functionKernels(m machine) []kernelapi.Kernel {
	unary := func(op string, minWork int, loop func(dst, x []float32)) kernelapi.Kernel {
		k := kernelapi.Unary(op, func(x, out []float32) { loop(out, x) })
		k.MinWork = minWork
		return k
	}
	pairs := func(op string, loop binaryLoop[float32], rows rowsLoop[float32]) kernelapi.Kernel {
		return kernelapi.Kernel{Op: op, DType: attr.Float32, MinWork: searchMinWork, Run: newBinary(m.cache, loop, rows).run}
	}
	gelu, tanhGelu := unary("gelu", functionMinWork, m.isa.GeluF32), unary("gelu", functionMinWork, m.isa.GeluTanhF32)
	exactGelu := gelu.Run
	gelu.Run = func(c *kernelapi.Call) error {
		if c.Attrs.Bool("approximate") {
			return tanhGelu.Run(c)
		}
		return exactGelu(c)
	}
	return []kernelapi.Kernel{
		gelu,
		unary("abs", arithmeticMinWork, m.isa.AbsF32),
		unary("relu", searchMinWork, m.isa.ReluF32),
		unary("sqrt", searchMinWork, m.isa.SqrtF32),
		unary("rsqrt", normMinWork, m.isa.RsqrtF32),
		unary("exp", functionMinWork, m.isa.ExpF32),
		unary("log", functionMinWork, m.isa.LogF32),
		unary("erf", functionMinWork, m.isa.ErfF32),
		unary("tanh", functionMinWork, m.isa.TanhF32),
		unary("sigmoid", functionMinWork, m.isa.SigmoidF32),
		unary("silu", functionMinWork, m.isa.SiluF32),
		pairs("divide", m.isa.DivF32, simd.DivRowsF32),
		pairs("maximum", m.isa.MaximumF32, simd.MaximumRowsF32),
		pairs("minimum", m.isa.MinimumF32, simd.MinimumRowsF32),
		float32Kernel("clip", searchMinWork, m.clip),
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

func (m machine) clip(c *kernelapi.Call, x, out []float32) {
	low, high := kernelapi.ScalarAttr[float32](c, "min"), kernelapi.ScalarAttr[float32](c, "max")
	if len(out) <= pieceFloats {
		m.isa.ClipF32(out, x, low, high)
		return
	}
	c.Parallel(len(out), pieceFloats, func(lo, hi int) { m.isa.ClipF32(out[lo:hi], x[lo:hi], low, high) })
}

package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

func arithmeticKernels() []kernelapi.Kernel {
	return slices.Concat(
		realArithmetic[int8](), realArithmetic[int16](), realArithmetic[int32](), realArithmetic[int64](),
		realArithmetic[uint8](), realArithmetic[uint16](), realArithmetic[uint32](), realArithmetic[uint64](),
		realArithmetic[float32](), realArithmetic[float64](),
		halfArithmetic[attr.F16](), halfArithmetic[attr.BF16](),
		complexArithmetic(times64), complexArithmetic(times128),
	)
}

func realArithmetic[T realNumber]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelapi.Binary("add", add[T]),
		kernelapi.Binary("subtract", subtract[T]),
		kernelapi.Binary("multiply", multiply[T]),
		kernelapi.Binary("add_relu", addRelu[T]),
		scaleKernel(affine[T].apply),
	}
}

func halfArithmetic[H half]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelapi.Binary("add", inFloat32[H](add)),
		kernelapi.Binary("subtract", inFloat32[H](subtract)),
		kernelapi.Binary("multiply", inFloat32[H](multiply)),
		kernelapi.Binary("add_relu", inFloat32[H](addRelu)),
		scaleKernel(func(a affine[float32], x, out []H) {
			inFloat32[H](func(x, _, out []float32) { a.apply(x, out) })(x, x, out)
		}),
	}
}

func complexArithmetic[C complex64 | complex128](times func(a, b C) C) []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelapi.Binary("add", add[C]),
		kernelapi.Binary("subtract", subtract[C]),
		kernelapi.Binary("multiply", func(x, y, out []C) {
			for i := range out {
				out[i] = times(x[i], y[i])
			}
		}),
		scaleKernel(func(a affine[C], x, out []C) {
			for i, v := range x {
				switch {
				case a.bias == 0:
					out[i] = times(a.scale, v)
				case a.biasAfter:
					out[i] = times(a.scale, v) + a.bias
				default:
					out[i] = times(a.scale, v+a.bias)
				}
			}
		}),
	}
}

func add[T number](x, y, out []T) {
	x, y = x[:len(out)], y[:len(out)]
	i := 0
	for ; i < len(out)-3; i += 4 { // so short a loop's speed would depend on where the linker puts it
		out[i], out[i+1], out[i+2], out[i+3] = x[i]+y[i], x[i+1]+y[i+1], x[i+2]+y[i+2], x[i+3]+y[i+3]
	}
	for ; i < len(out); i++ {
		out[i] = x[i] + y[i]
	}
}

func subtract[T number](x, y, out []T) {
	x, y = x[:len(out)], y[:len(out)]
	for i := range out {
		out[i] = x[i] - y[i]
	}
}

func multiply[T realNumber](x, y, out []T) {
	x, y = x[:len(out)], y[:len(out)]
	for i := range out {
		out[i] = x[i] * y[i]
	}
}

func addRelu[T realNumber](x, y, out []T) {
	x, y = x[:len(out)], y[:len(out)]
	for i := range out {
		if sum := x[i] + y[i]; sum > 0 {
			out[i] = sum
		} else {
			out[i] = 0
		}
	}
}

// Go's own complex product may be fused, and widens complex64.
func times64(a, b complex64) complex64 {
	return complex(complexProduct(real(a), imag(a), real(b), imag(b)))
}

func times128(a, b complex128) complex128 {
	return complex(complexProduct(real(a), imag(a), real(b), imag(b)))
}

func complexProduct[T float](a, b, c, d T) (re, im T) { return T(a*c) - T(b*d), T(a*d) + T(b*c) }

// affine holds the attributes of scale.
type affine[T number] struct {
	scale, bias T
	biasAfter   bool
}

func (a affine[T]) apply(x, out []T) {
	out = out[:len(x)]
	switch {
	case a.bias == 0:
		for i, v := range x {
			out[i] = a.scale * v
		}
	case a.biasAfter:
		for i, v := range x {
			out[i] = T(a.scale*v) + a.bias
		}
	default:
		for i, v := range x {
			out[i] = a.scale * (v + a.bias)
		}
	}
}

func scaleKernel[T attr.Element, Math number](loop func(a affine[Math], x, out []T)) kernelapi.Kernel {
	const grain = 16 << 10
	return kernelapi.Kernel{Op: "scale", DType: attr.DataTypeOf[T](), Run: func(c *kernelapi.Call) error {
		a := affine[Math]{kernelapi.ScalarAttr[Math](c, "scale"), kernelapi.ScalarAttr[Math](c, "bias"), c.Attrs.Bool("bias_after_scale")}
		x, out := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0])
		if len(out) <= grain {
			loop(a, x, out)
			return nil
		}
		c.Parallel(len(out), grain, func(lo, hi int) { loop(a, x[lo:hi], out[lo:hi]) })
		return nil
	}}
}

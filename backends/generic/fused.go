package generic

import (
	"math"

	"github.com/opkit/opkit/backends/internal/realmath"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func fusedKernels() []kernelapi.Kernel { return append(fusedOf[float32](), fusedOf[float64]()...) }

func fusedOf[T float]() []kernelapi.Kernel {
	loops := formulaLoops[T]()
	after := func(product func(*kernelapi.Call)) func(*kernelapi.Call) {
		return func(c *kernelapi.Call) {
			product(c)
			inputs := []kernelapi.Tensor{c.Out[0]}
			if operands := c.In[3:]; operands[0].Present() {
				inputs = append(inputs, operands...)
			}
			applyFormula(c, loops, inputs)
		}
	}
	return []kernelapi.Kernel{
		kernelOf[T]("fused_elementwise", func(c *kernelapi.Call) { applyFormula(c, loops, c.In) }),
		kernelOf[T]("fused_conv2d", after(conv2d[T])),
		kernelOf[T]("fused_linear", after(func(c *kernelapi.Call) { activatedProduct(c, activationNamed[T]("none")) })),
	}
}

// formulaLoops has a loop for each op of a formula. Those with one argument ignore y.
func formulaLoops[T float]() map[string]func(x, y, out []T) {
	loops := map[string]func(x, y, out []T){
		"add": add[T], "subtract": subtract[T], "multiply": multiply[T], "divide": divide[T],
		"maximum": maximum[T], "minimum": minimum[T], "prelu": prelu[T],
		"relu":      func(x, _, out []T) { relu(x, out) },
		"hardswish": func(x, _, out []T) { hardswish(x, out) },
	}
	for op, f := range map[string]func(float64) float64{
		"abs": math.Abs, "cos": realmath.Cos, "erf": realmath.Erf, "exp": realmath.Exp, "gelu": gelu, "gelu_tanh": approximateGelu,
		"log": realmath.Log, "rsqrt": rsqrt, "sigmoid": sigmoid, "silu": silu, "sin": realmath.Sin, "sqrt": math.Sqrt, "tanh": realmath.Tanh,
	} {
		loop := inFloat64[T](f)
		loops[op] = func(x, _, out []T) { loop(x, out) }
	}
	return loops
}

// applyFormula fills the call's output, a block at a time. An input may be the output itself.
func applyFormula[T float](c *kernelapi.Call, loops map[string]func(x, y, out []T), inputs []kernelapi.Tensor) {
	const block = 256
	var formula meta.Formula
	_ = formula.Parse(c.Attrs.Text("formula"), len(inputs)) // InferMeta has checked it
	out, walks := kernelapi.Values[T](c.Out[0]), make([]kernelapi.Broadcast, len(inputs))
	for i, in := range inputs {
		walks[i].Init(c.Out[0].Dims, in.Dims)
	}
	c.Parallel(ceilDiv(len(out), block), grainFor(4*block*len(formula.Steps)+block), func(lo, hi int) {
		x, results, numbers := make([][block]T, len(inputs)), make([][block]T, len(formula.Steps)), new([2][block]T)
		for start := lo * block; start < min(hi*block, len(out)); start += block {
			n := min(block, len(out)-start)
			for i, in := range inputs {
				spreadInto(x[i][:n], kernelapi.Values[T](in), &walks[i], start)
			}
			valuesOf := func(arg meta.FormulaArg, room []T) []T {
				switch arg.Kind {
				case meta.InputArg:
					return x[arg.Index][:n]
				case meta.StepArg:
					return results[arg.Index][:n]
				}
				for i := range room {
					room[i] = T(arg.Number)
				}
				return room
			}
			last := x[0][:n]
			for i, step := range formula.Steps {
				last = results[i][:n]
				loops[step.Op](valuesOf(step.X, numbers[0][:n]), valuesOf(step.Y, numbers[1][:n]), last)
			}
			copy(out[start:], last)
		}
	})
}

// spreadInto fills dst with the elements of x that broadcast to the output's, from start on.
func spreadInto[T float](dst, x []T, walk *kernelapi.Broadcast, start int) {
	walk.Rows(start, start+len(dst), func(at, n int, in [kernelapi.MaxOperands]int) {
		for i := range n {
			dst[at-start+i] = x[in[0]+i*walk.Strides[0][0]]
		}
	})
}

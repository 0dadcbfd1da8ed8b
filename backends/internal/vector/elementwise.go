package vector

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func init() { family(elementwiseKernels) }

func elementwiseKernels(m machine) []kernelapi.Kernel {
	return slices.Concat(
		m.mapped("add subtract multiply add_relu abs", arithmeticMinWork, tensors),
		m.mapped("scale", arithmeticMinWork, scaleTerms),
		m.mapped("divide maximum minimum relu sign sqrt reciprocal floor ceil trunc prelu hardswish", searchMinWork, tensors),
		m.mapped("clip", searchMinWork, withScalars("min", "max")),
		m.mapped("leaky_relu", searchMinWork, withFloats("negative_slope")),
		m.mapped("hardsigmoid", searchMinWork, withFloats("slope", "offset")),
		m.mapped("rsqrt", normMinWork, tensors),
		m.mapped("exp expm1 log log1p erf tanh sigmoid silu sin cos", functionMinWork, tensors),
		m.mapped("elu", functionMinWork, withFloats("alpha")),
		m.mapped("softplus", functionMinWork, withFloats("beta", "threshold")),
		accepting(m.mapped("round", searchMinWork, tensors), wholeNumbers),
		either("approximate", m.mappedAs("gelu", "gelu_tanh", functionMinWork, tensors), m.mapped("gelu", functionMinWork, tensors)),
		m.rowwiseAddKernels(),
		m.fusedKernels(),
	)
}

// A binding gives a micro-kernel its inputs from a call.
type binding func(c *kernelapi.Call, p *formula.Program)

func tensors(c *kernelapi.Call, p *formula.Program) {
	for i := range c.In {
		p.Tensor(c.In[i].Data, c.In[i].Dims)
	}
}

func withFloats(attrs ...string) binding {
	return func(c *kernelapi.Call, p *formula.Program) {
		tensors(c, p)
		for _, name := range attrs {
			p.Float(c.Attrs.Float(name))
		}
	}
}

func withScalars(attrs ...string) binding {
	return func(c *kernelapi.Call, p *formula.Program) {
		tensors(c, p)
		for _, name := range attrs {
			p.Scalar(c.Attrs.Scalar(name))
		}
	}
}

// scaleTerms binds x, the term before the product, the factor and the term after it.
func scaleTerms(c *kernelapi.Call, p *formula.Program) {
	tensors(c, p)
	bias, after := c.Attrs.Scalar("bias"), c.Attrs.Bool("bias_after_scale")
	term := func(wanted bool) {
		switch {
		case wanted && bias.Float() != 0:
			p.Scalar(bias)
		case c.In[0].DType.IsFloat():
			p.Float(math.Copysign(0, -1)) // changes no float
		default:
			p.Scalar(attr.ScalarOf(0))
		}
	}
	term(!after)
	p.Scalar(c.Attrs.Scalar("scale"))
	term(after)
}

func wholeNumbers(c *kernelapi.Call) error {
	if decimals := c.Attrs.Int("decimals"); decimals != 0 {
		return fmt.Errorf("it rounds to whole numbers, not to %d decimals", decimals)
	}
	return nil
}

// mapped returns the kernels of some ops, each in the dtypes that have a micro-kernel of its name.
func (m machine) mapped(ops string, minWork int, bind binding) (kernels []kernelapi.Kernel) {
	for op := range strings.FieldsSeq(ops) {
		kernels = append(kernels, m.mappedAs(op, op, minWork, bind)...)
	}
	return kernels
}

// mappedAs is mapped for an op whose micro-kernel has another name.
func (m machine) mappedAs(op, loop string, minWork int, bind binding) (kernels []kernelapi.Kernel) {
	for _, dtype := range meta.AllDTypes.List() {
		if loop := simd.Maps(dtype.String())[loop]; loop != nil {
			kernels = append(kernels, kernelapi.Kernel{Op: op, DType: dtype, MinWork: minWork, Run: func(c *kernelapi.Call) error {
				m.runMap(c, loop, bind)
				return nil
			}})
		}
	}
	return kernels
}

func (m machine) runMap(c *kernelapi.Call, loop *simd.Map, bind binding) {
	p := formula.Single(m.isa, loop, &c.Out[0])
	bind(c, p)
	m.runProgram(c, p)
}

// runProgram uses longer pieces where there are some to spare, since taking one waits for
// the writes of the last. Those that stream take long enough as they are.
func (m machine) runProgram(c *kernelapi.Call, p *formula.Program) {
	const piecesPerThread, longestPiece = 8, 4 * pieceBytes
	bytes := len(c.Out[0].Data)
	if bytes > pieceBytes && m.cache.streams(c) {
		p.Run(c, pieceBytes, true)
	} else {
		p.Run(c, min(max(bytes/piecesPerThread/c.Threads(), pieceBytes), longestPiece), false)
	}
}

// accepting makes the kernels decline some calls.
func accepting(kernels []kernelapi.Kernel, accept func(*kernelapi.Call) error) []kernelapi.Kernel {
	for i := range kernels {
		kernels[i].Accept = accept
	}
	return kernels
}

// either joins two lists of kernels, between which a bool attribute chooses. The first may lack some dtypes.
func either(flag string, ifSet, otherwise []kernelapi.Kernel) []kernelapi.Kernel {
	for _, special := range ifSet {
		k := &otherwise[slices.IndexFunc(otherwise, func(k kernelapi.Kernel) bool { return k.DType == special.DType })]
		plain := k.Run
		k.Run = func(c *kernelapi.Call) error {
			if c.Attrs.Bool(flag) {
				return special.Run(c)
			}
			return plain(c)
		}
	}
	return otherwise
}

func (m machine) rowwiseAddKernels() (kernels []kernelapi.Kernel) {
	var shapes scratch.Objects[[2]int]
	for _, dtype := range meta.Reals.List() {
		add := simd.Maps(dtype.String())["add"]
		kernels = append(kernels, kernelapi.Kernel{Op: "rowwise_add", DType: dtype, MinWork: rowwiseMinWork, Run: func(c *kernelapi.Call) error {
			shape, out := shapes.Get(), c.Out[0]
			defer shapes.Put(shape)
			*shape = [2]int{out.Dims[0], c.In[1].Len()}
			out.Dims = shape[:]
			p := formula.Single(m.isa, add, &out)
			p.Tensor(c.In[0].Data, out.Dims)
			p.Tensor(c.In[1].Data, out.Dims[1:])
			m.runProgram(c, p)
			return nil
		}})
	}
	return kernels
}

func (m machine) fusedKernels() (kernels []kernelapi.Kernel) {
	for _, dtype := range []attr.DataType{attr.Float32, attr.Float64} {
		kernels = append(kernels, kernelapi.Kernel{Op: "fused_elementwise", DType: dtype, MinWork: normMinWork, Run: func(c *kernelapi.Call) error {
			m.runProgram(c, formula.Of(m.isa, c.Attrs.Text("formula"), &c.Out[0], c.In))
			return nil
		}})
	}
	return kernels
}

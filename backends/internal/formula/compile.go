package formula

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Of compiles a call of fused_elementwise, for Run. InferMeta has checked the formula.
func Of(isa simd.ISA, text string, out *kernelapi.Tensor, inputs []kernelapi.Tensor) *Program {
	p := newProgram(isa, out)
	for i := range inputs {
		p.addInput(inputs[i].Data, p.dtype, inputs[i].Dims)
	}
	p.compile(text, len(inputs), false)
	return p
}

// A Bias is added along one axis of the output, before a formula's first step. The zero Bias is none.
type Bias struct {
	Values []float32
	Axis   int // a negative one counts from the end
}

// After compiles the formula of a float32 product or convolution, for Apply. Its x0 is the output itself, and
// the operands, which may be one absent tensor, are x1 and on. Those of another real dtype are cast to float32.
// A float64 output is worked on as it is, by Apply alone, and takes float64 operands and no bias.
func After(isa simd.ISA, text string, out *kernelapi.Tensor, operands []kernelapi.Tensor, bias Bias) *Program {
	p := newProgram(isa, out)
	if p.dtype != attr.Float64 {
		p.dtype, p.tensors[output].size = attr.Float32, attr.Float32.Size()
	}
	p.addInput(out.Data, p.dtype, out.Dims)
	for i := 0; i < len(operands) && operands[i].Present(); i++ {
		p.addInput(operands[i].Data, operands[i].DType, operands[i].Dims)
	}
	inputs := len(p.tensors) - 1
	if len(bias.Values) > 0 {
		dims := p.biasDims[:out.Rank()-(bias.Axis+out.Rank())%out.Rank()]
		for i := range dims {
			dims[i] = 1
		}
		dims[0] = len(bias.Values)
		p.addInput(attr.Bytes(bias.Values), p.dtype, dims)
	}
	p.compile(text, inputs, len(bias.Values) > 0)
	p.prepare()
	return p
}

// A compiler turns steps into loops.
type compiler struct {
	meta.Formula
	copiesX0 bool
	uses     [maxSteps]int  // that are still to come, of each step's result
	results  [maxSteps]slot // where they are
	inputs   [maxTensors]slot
	busy     [maxTemporaries]bool
}

func (c *compiler) newTemporary() slot {
	free := slices.Index(c.busy[:], false)
	c.busy[free] = true
	return firstTemporary + slot(free)
}

// addInput adds the next of x0, x1 and so on.
func (p *Program) addInput(data []byte, dtype attr.DataType, dims []int) {
	c, tensor := &p.compiler, p.addTensor(data, dtype.Size(), dims)
	input := &c.inputs[tensor-firstInput]
	if *input = tensor; dtype != p.dtype {
		*input = c.newTemporary()
		p.loops = append(p.loops, loop{simd.Maps(dtype.String())["cast_to_float32"], [simd.MaxOperands]slot{*input, tensor}})
	}
}

func (p *Program) compile(text string, inputs int, biased bool) {
	c := &p.compiler
	if err := c.Parse(text, inputs); err != nil {
		panic(err)
	}
	if biased {
		c.addFirst(meta.FormulaArg{Kind: meta.InputArg, Index: inputs})
	}
	if c.copiesX0 = len(c.Steps) == 0; c.copiesX0 {
		c.Steps = append(c.Steps, meta.FormulaStep{Op: "copy", X: meta.FormulaArg{Kind: meta.InputArg}})
	}
	clear(c.uses[:])
	for i := range c.Steps {
		step := &c.Steps[i]
		simplify(step, i-1, p.dtype)
		for _, arg := range [...]meta.FormulaArg{step.X, step.Y} {
			if arg.Kind == meta.StepArg {
				c.uses[arg.Index]++
			}
		}
	}
	for first, root := 0, runsOf(p.dtype); first < len(c.Steps); {
		m, end := c.longestRun(root, first)
		p.addLoop(m, first, end)
		first = end
	}
}

// addFirst makes x0 stand for x0 + term.
func (c *compiler) addFirst(term meta.FormulaArg) {
	for i := range c.Steps {
		for _, arg := range [...]*meta.FormulaArg{&c.Steps[i].X, &c.Steps[i].Y} {
			if arg.Kind == meta.StepArg {
				arg.Index++
			} else if arg.Kind == meta.InputArg && arg.Index == 0 {
				arg.Kind = meta.StepArg
			}
		}
	}
	c.Steps = slices.Insert(c.Steps, 0, meta.FormulaStep{Op: "add", X: meta.FormulaArg{Kind: meta.InputArg}, Y: term})
}

func isResult(arg meta.FormulaArg, step int) bool {
	return arg.Kind == meta.StepArg && arg.Index == step
}

// simplify puts the previous result first and a number last, where the order is free. Then it picks the
// cheaper op that a number allows. No bit changes.
func simplify(step *meta.FormulaStep, previous int, dtype attr.DataType) {
	switch step.Op {
	case "add", "multiply", "maximum", "minimum":
		if isResult(step.Y, previous) || step.X.Kind == meta.NumberArg {
			step.X, step.Y = step.Y, step.X
		}
	}
	bound := step.Y.Number
	if dtype == attr.Float32 {
		bound = float64(float32(bound))
	}
	switch {
	case step.Y.Kind != meta.NumberArg || math.IsNaN(bound):
	case step.Op == "maximum" && bound != 0:
		step.Op = "at_least"
	case step.Op == "maximum" && !math.Signbit(bound):
		step.Op, step.Y = "relu", meta.FormulaArg{}
	case step.Op == "minimum" && bound != 0:
		step.Op = "at_most"
	}
}

// A run is a sequence of ops, each on the result of the last.
type run struct {
	loop *simd.Map // nil if it only leads to longer ones
	then map[string]*run
}

var singleRuns, doubleRuns = runsFor(attr.Float32), runsFor(attr.Float64)

func runsOf(dtype attr.DataType) *run {
	if dtype == attr.Float32 {
		return singleRuns()
	}
	return doubleRuns()
}

func runsFor(dtype attr.DataType) func() *run {
	return sync.OnceValue(func() *run {
		root := &run{then: map[string]*run{}}
		for name, m := range simd.Maps(dtype.String()) {
			r := root
			for op := range strings.SplitSeq(name, "+") {
				if r.then[op] == nil {
					r.then[op] = &run{then: map[string]*run{}}
				}
				r = r.then[op]
			}
			r.loop = m
		}
		return root
	})
}

// longestRun returns the micro-kernel for the most steps from first on, and where those end.
func (c *compiler) longestRun(r *run, first int) (m *simd.Map, end int) {
	for i := first; i < len(c.Steps) && (i == first || isResult(c.Steps[i].X, i-1) && c.uses[i-1] == 1); i++ {
		if r = r.then[c.Steps[i].Op]; r == nil {
			break
		}
		if r.loop != nil {
			m, end = r.loop, i+1
		}
	}
	return m, end
}

func (p *Program) addLoop(m *simd.Map, first, end int) {
	c, l := &p.compiler, loop{Map: m}
	operands := append(l.operands[:1], p.read(c.Steps[first].X))
	for _, step := range c.Steps[first:end] {
		if step.Y.Kind != meta.NoArg {
			operands = append(operands, p.read(step.Y))
		}
	}
	if end < len(c.Steps) {
		operands[0] = c.newTemporary()
		c.results[end-1] = operands[0]
	}
	p.loops = append(p.loops, l)
}

// read returns the slot of an argument, and frees a temporary that nothing later reads.
func (p *Program) read(arg meta.FormulaArg) slot {
	switch c := &p.compiler; arg.Kind {
	case meta.InputArg:
		return c.inputs[arg.Index]
	case meta.StepArg:
		c.uses[arg.Index]--
		c.busy[c.results[arg.Index]-firstTemporary] = c.uses[arg.Index] > 0
		return c.results[arg.Index]
	default:
		return p.addFloat(arg.Number, p.dtype.Size())
	}
}

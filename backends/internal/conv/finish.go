package conv

import (
	"math"
	"slices"

	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A finish is what the micro-kernels do to their sums in registers.
type finish struct {
	stages         int
	terms          [5]float32
	bias, residual []float32
}

func biasOf(c *kernelapi.Call) finish {
	if !c.In[2].Present() {
		return finish{}
	}
	return finish{stages: simd.AddsBias, bias: floats(c.In[2])}
}

// at returns the address of an element, or nil if there is no such array.
func at(array []float32, i int) *float32 {
	if array == nil {
		return nil
	}
	return &array[i]
}

// takeFormula adds stages for all of the call's formula, if they can hold it.
func (v *convolution) takeFormula() bool {
	c, f := v.call, v.finish
	if v.steps.Parse(c.Attrs.Text("formula"), 1+len(c.In[3:])) != nil {
		return false
	}
	r := stepReader{steps: v.steps.Steps}
	if other, ok := r.next("add", meta.InputArg); ok {
		if other.Index == 0 || v.out.planar || v.filters.narrow() || !slices.Equal(c.In[2+other.Index].Dims, c.Out[0].Dims) {
			return false
		}
		f.stages, f.residual = f.stages|simd.AddsResidual, floats(c.In[2+other.Index])
	}
	f.terms = [...]float32{simd.Low: 0, simd.Scale: 1, simd.Shift: float32(math.Copysign(0, -1))} // for relu, and to change nothing
	for _, s := range stageSteps {
		other, ok := r.next(s.op, s.with)
		if !ok {
			continue
		}
		number := float32(other.Number)
		secondFloor, oddSlope := f.stages&s.stage == simd.Floors, s.stage == simd.Leaks && (number <= 0 || number > 1)
		if secondFloor || oddSlope || math.IsNaN(other.Number) {
			return false
		}
		if f.stages |= s.stage; s.with == meta.NumberArg {
			f.terms[s.term] = number
		}
	}
	if r.done < len(r.steps) {
		return false
	}
	v.finish = f
	return true
}

// stageSteps are the steps of a formula that the stages can do, in their order.
var stageSteps = [...]struct {
	op          string
	with        meta.FormulaArgKind
	stage, term int
}{
	{"relu", meta.NoArg, simd.Floors, simd.Low},
	{"maximum", meta.NumberArg, simd.Floors, simd.Low},
	{"minimum", meta.NumberArg, simd.Caps, simd.High},
	{"prelu", meta.NumberArg, simd.Leaks, simd.Slope},
	{op: "hardswish", stage: simd.Swishes},
	{"multiply", meta.NumberArg, simd.Rescales, simd.Scale},
	{"add", meta.NumberArg, simd.Rescales, simd.Shift},
}

// A stepReader goes through a formula in which each step takes the result of the one before.
type stepReader struct {
	steps []meta.FormulaStep
	done  int
}

// next takes the next step if it is op, with another argument of some kind, and returns that.
func (r *stepReader) next(op string, with meta.FormulaArgKind) (other meta.FormulaArg, ok bool) {
	if r.done == len(r.steps) || r.steps[r.done].Op != op {
		return other, false
	}
	last := meta.FormulaArg{Kind: meta.InputArg}
	if r.done > 0 {
		last = meta.FormulaArg{Kind: meta.StepArg, Index: r.done - 1}
	}
	x, other := r.steps[r.done].X, r.steps[r.done].Y
	if x != last && op != "prelu" {
		x, other = other, x
	}
	if ok = x == last && other.Kind == with; ok {
		r.done++
	}
	return other, ok
}

package engine

import (
	"errors"
	"slices"

	"github.com/opkit/opkit/kernelapi"
)

// Batch says how the steps of a Request hang together, so that a backend that Compiles can take them as a
// whole. It comes with every run, so what the backend keeps is only a cache. Values are numbered as in a
// kernelapi.Batch.
type Batch struct {
	// ID is numbered among the constants, and is forgotten and charged for like one. With 0, nothing is kept.
	ID uint64
	// Fixed says of each value from outside whether it is the same in every run.
	Fixed []bool
	// Reads has the value of each input that is present, step after step.
	Reads []int
	Out   []int
}

// Wiring names the values of some steps in a caller's own terms. The zero Name stands for no value.
type Wiring[Name comparable] struct {
	Reads, Writes [][]Name // for each step, following its tensors
	Fixed, Needed func(Name) bool
}

// Batch numbers the values.
func (w Wiring[Name]) Batch(id uint64, steps []Step) *Batch {
	var none Name
	b, numbers, written := &Batch{ID: id}, map[Name]int{none: kernelapi.NoValue}, map[Name]bool{}
	for i := range steps {
		for _, name := range w.Reads[i] {
			if _, met := numbers[name]; !met && !written[name] {
				numbers[name], b.Fixed = len(b.Fixed), append(b.Fixed, w.Fixed(name))
			}
		}
		for _, name := range w.Writes[i] {
			written[name] = true
		}
	}
	next := len(b.Fixed)
	for i := range steps {
		for j, name := range w.Reads[i] {
			if steps[i].Call.In[j].Present() {
				b.Reads = append(b.Reads, numbers[name])
			}
		}
		for _, name := range w.Writes[i] {
			if numbers[name] = next; w.Needed(name) {
				b.Out = append(b.Out, next)
			}
			next++
		}
	}
	return b
}

// alone returns the Batch of a single step, in which every input is a value of its own.
func alone(call *kernelapi.Call) *Batch {
	b := new(Batch)
	for _, t := range call.In {
		switch {
		case !t.Present():
		case len(t.Data) == 0 && t.Len() > 0:
			b.Reads = append(b.Reads, kernelapi.NoValue)
		default:
			b.Reads, b.Fixed = append(b.Reads, len(b.Fixed)), append(b.Fixed, t.Constant != 0)
		}
	}
	for i := range call.Out {
		b.Out = append(b.Out, len(b.Fixed)+i)
	}
	return b
}

var errMiswired = errors.New("the values of the batch do not fit its steps")

// call returns the steps' tensors as an Executable takes them.
func (b *Batch) call(steps []Step, env kernelapi.Env) (*kernelapi.Call, error) {
	values, reads := make([]*kernelapi.Tensor, len(b.Fixed), len(b.Fixed)+len(steps)), b.Reads
	for i := range steps {
		c := &steps[i].Call
		for j := range c.In {
			if !c.In[j].Present() {
				continue
			}
			if len(reads) == 0 || reads[0] < kernelapi.NoValue || reads[0] >= len(values) {
				return nil, errMiswired
			}
			if value := reads[0]; value != kernelapi.NoValue && values[value] == nil {
				values[value] = &c.In[j]
			}
			reads = reads[1:]
		}
		for j := range c.Out {
			values = append(values, &c.Out[j])
		}
	}
	if len(reads) > 0 || slices.Contains(values, nil) {
		return nil, errMiswired
	}
	call := &kernelapi.Call{In: make([]kernelapi.Tensor, len(b.Fixed)), Out: make([]kernelapi.Tensor, len(b.Out)), Env: env}
	for i := range call.In {
		call.In[i] = *values[i]
	}
	for i, value := range b.Out {
		if value < len(b.Fixed) || value >= len(values) {
			return nil, errMiswired
		}
		call.Out[i] = *values[value]
	}
	return call, nil
}

// describe returns a copy of the steps that a Compiler may keep. In is that of their call.
func (b *Batch) describe(kernels []kernel, steps []Step, in []kernelapi.Tensor, env kernelapi.Env) *kernelapi.Batch {
	copyOf := func(t kernelapi.Tensor, value int) kernelapi.Tensor {
		if t.Tensor = t.Clone(); value == kernelapi.NoValue || value >= len(b.Fixed) || !b.Fixed[value] {
			t.Data, t.Constant = nil, 0
		}
		return t
	}
	described := &kernelapi.Batch{Out: slices.Clone(b.Out)}
	for value, t := range in {
		described.In = append(described.In, copyOf(t, value))
	}
	reads, next := b.Reads, len(in)
	for i := range steps {
		from := &steps[i].Call
		step := kernelapi.Step{Call: kernelapi.Call{Op: from.Op, Attrs: slices.Clone(from.Attrs), Env: env}}
		if step.Kernel = kernels[steps[i].Kernel].Kernel; step.Kernel.BatchOnly {
			step.Kernel.Run = nil // as the backend described it
		}
		for _, t := range from.In {
			value := kernelapi.NoValue
			if t.Present() {
				value, reads = reads[0], reads[1:]
			}
			step.Call.In, step.Reads = append(step.Call.In, copyOf(t, value)), append(step.Reads, value)
		}
		for _, t := range from.Out {
			step.Call.Out, step.Writes = append(step.Call.Out, copyOf(t, next)), append(step.Writes, next)
			next++
		}
		described.Steps = append(described.Steps, step)
	}
	return described
}

package testplugin

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/kernelapi"
)

// Compiler is a backend that takes batches as a device would: it runs generic's kernels on its own copies of the
// constants and of all that the steps make. It serves relu alone too, and its other ops only within a batch.
type Compiler struct {
	Name  string
	Ops   []string
	Least int // it declines a batch of fewer steps
	Size  int // of each Executable, for the budget
	// These are called first, if set.
	OnCompile func(*kernelapi.Batch)
	OnRun     func(*kernelapi.Call) error

	Shown, Compiled, Runs, Uploads atomic.Int64
	Live                           atomic.Int64 // Executables and packed forms that have not been released

	kernels []kernelapi.Kernel
}

// Describe implements kernelapi.Backend.
func (c *Compiler) Describe() kernelapi.Description {
	d := kernelapi.Description{Name: c.Name, Priority: kernelapi.PriorityCustom}
	c.kernels = slices.DeleteFunc(slices.Clone(generic.New().Describe().Kernels), func(k kernelapi.Kernel) bool { return !slices.Contains(c.Ops, k.Op) })
	for _, k := range c.kernels {
		if k.MinWork = 0; k.Op != "relu" {
			k.Run, k.Pack, k.BatchOnly = nil, nil, true
		}
		d.Kernels = append(d.Kernels, k)
	}
	return d
}

// Compile implements kernelapi.Compiler.
func (c *Compiler) Compile(batch *kernelapi.Batch) (kernelapi.Executable, error) {
	if c.Shown.Add(1); c.OnCompile != nil {
		c.OnCompile(batch)
	}
	if len(batch.Steps) < c.Least {
		return nil, errors.New("it is too short")
	}
	e := &executable{Compiler: c, batch: batch, fixed: make([]*upload, len(batch.In))}
	for i, t := range batch.In {
		var shared bool
		e.fixed[i], shared = kernelapi.Packed(&batch.Steps[0].Call, t, "uploaded", func() *upload {
			c.Uploads.Add(1)
			c.Live.Add(1)
			return &upload{Compiler: c, data: slices.Clone(t.Data)}
		})
		if !shared && t.Data != nil {
			e.fixed[i] = &upload{data: slices.Clone(t.Data)}
		}
	}
	c.Compiled.Add(1)
	c.Live.Add(1)
	return e, nil
}

type upload struct {
	*Compiler
	data []byte
}

func (u *upload) PackedSize() int { return len(u.data) }

func (u *upload) ReleasePacked() {
	guard.Fill(u.data, 0xff) // so that a later use shows
	u.Live.Add(-1)
}

type executable struct {
	*Compiler
	batch    *kernelapi.Batch
	fixed    []*upload
	released atomic.Bool
}

func (e *executable) PackedSize() int { return e.Size }

func (e *executable) Release() {
	e.released.Store(true)
	e.Live.Add(-1)
}

func (e *executable) Run(call *kernelapi.Call) error {
	if e.Runs.Add(1); e.OnRun != nil {
		if err := e.OnRun(call); err != nil {
			return err
		}
	}
	for _, out := range call.Out {
		guard.Fill(out.Data, 0xff) // which spoils an input that it overlaps
	}
	var values [][]byte
	for i, t := range call.In {
		if values = append(values, t.Data); e.fixed[i] != nil {
			values[i] = e.fixed[i].data
		}
	}
	for _, step := range e.batch.Steps {
		c := kernelapi.Call{Op: step.Call.Op, In: slices.Clone(step.Call.In), Out: slices.Clone(step.Call.Out), Attrs: step.Call.Attrs}
		for i, value := range step.Reads {
			if c.In[i].Data = nil; value != kernelapi.NoValue {
				c.In[i].Data = values[value]
			}
		}
		for i := range c.Out {
			c.Out[i].Data = make([]byte, cases.Size(&c.Out[i].Tensor))
			values = append(values, c.Out[i].Data)
		}
		at := slices.IndexFunc(e.kernels, func(k kernelapi.Kernel) bool {
			return k.Op == c.Op && k.DType == step.Kernel.DType && k.Layout == step.Kernel.Layout
		})
		if err := e.kernels[at].Run(&c); err != nil {
			return err
		}
	}
	for i, value := range e.batch.Out {
		copy(call.Out[i].Data, values[value])
	}
	if e.released.Load() {
		return errors.New("it was released before the run ended")
	}
	return nil
}

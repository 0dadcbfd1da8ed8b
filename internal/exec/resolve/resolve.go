// Package resolve turns a call on described tensors into steps: it runs
// InferMeta, chooses the kernel, and inserts the casts and layout conversions
// that the kernel needs. Eager calls, Programs, Explain and Plan all go through it.
package resolve

import (
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Options are what selection depends on, beside the call itself.
type Options struct {
	Table    *registry.Table
	Pin      string
	Refusals []registry.Refusal
	// InProgram says that steps share their crossings, so none is too small for a plugin.
	InProgram bool
	// InBatch says that backends may compile the steps.
	InBatch bool
	// Probe asks kernels that may decline. Without it, they say so when they are run.
	Probe bool
	// Recording has a plan describe its calls.
	Recording bool
}

// Call is one use of an op.
type Call struct {
	Entry *registry.Entry
	In    []Operand  // follows the op's inputs; the zero Operand is an absent one
	Attrs meta.Attrs // as given
	Read  []string   // names those of Attrs that were read from a graph's values
	Label string
	// Foldable lets the Resolver work out small outputs itself, if it knows the inputs.
	Foldable bool
	// Inserted says that the user did not ask for the op. It runs wherever suits it, pin or no pin.
	Inserted bool
}

// Step is one run of a kernel.
type Step struct {
	Route  *backend.Route
	Choice registry.Choice
	Call   kernelapi.Call // its tensors have no Data
	// In and Out follow the tensors of Call. An input that is not read has the buffer None.
	In, Out []BufferID
	// Seeded says that each run must draw the attribute "seed".
	Seeded bool
	// Inserted follows that of its Call.
	Inserted bool
	// Origin is the Resolver's when it was added.
	Origin uint32
	Label  string
	Entry  *registry.Entry
	Query  registry.Query
	// Parts describes, for a recording, the calls that a fused step stands for.
	Parts []string
	// RecordedAttrs are what a recording lists in place of the Call's.
	RecordedAttrs meta.Attrs
}

// Resolver collects the steps of one or more calls. Call Reset first. One that
// is reused allocates nothing.
type Resolver struct {
	Options
	Steps   []Step
	Buffers []Buffer
	// Explanation, unless nil, is filled in for the call.
	Explanation *Explanation
	// Origin lets a planner tell which of its nodes a step comes from.
	Origin uint32

	inference meta.Call
	memory
}

// Reset forgets all steps and operands, and reuses their memory.
func (r *Resolver) Reset(options Options) {
	r.Options, r.Steps, r.Buffers, r.Explanation = options, r.Steps[:0], append(r.Buffers[:0], Buffer{Home: Nowhere}), nil
	r.reset()
}

// Add appends the steps of a call, and returns its outputs. If a backend that it
// asks is gone, the error is a *backend.Failure.
func (r *Resolver) Add(ctx context.Context, call Call) ([]Operand, error) {
	if call.Inserted {
		return r.add(ctx, call, &attempt{refusals: r.Refusals})
	}
	return r.add(ctx, call, &attempt{pin: r.Pin, refusals: r.Refusals, explanation: r.Explanation})
}

// attempt is what a call passes on to its stand-in in another layout.
type attempt struct {
	pin           string
	refusals      []registry.Refusal
	explanation   *Explanation
	inserted      []string    // the casts, for the explanation
	convertedFrom attr.Layout // unless AnyLayout, that of the call that the user made
	refusalsThen  int         // only a further refusal justifies converting again
}

func (r *Resolver) add(ctx context.Context, call Call, a *attempt) ([]Operand, error) {
	var c inferred
	if err := r.infer(ctx, &c, call, meta.Config{Runtime: true}); err != nil {
		return nil, err
	}
	if c.Entry.Op.View {
		a.explainView(&c)
		return c.asView(), nil
	}
	if err := r.promote(ctx, &c, a); err != nil {
		return nil, err
	}
	if r.fold(ctx, &c) {
		return c.out, nil
	}
	// A preference is honoured as it would be in a single call, where the size counts.
	c.query.Pin, c.query.InProgram = a.pin, r.InProgram && c.query.Prefer == ""
	c.query.Bytes, c.query.InBatch = c.bytes(), r.InBatch && !c.isSeeded()
	for {
		c.query.Refusals = a.refusals
		choice, err := c.Entry.Select(&c.query)
		if err != nil {
			return nil, err
		}
		if choice.Convert {
			return r.addConverted(ctx, &c, choice.Kernel.Layout, a)
		}
		step, err := r.newStep(&c, choice)
		if err != nil {
			return nil, err
		}
		refusal, err := r.probe(ctx, step)
		if err == nil && refusal == nil {
			if a.explain(step); r.Recording {
				step.RecordedAttrs = r.attrsToRecord(ctx, &c)
			}
			return c.out, nil
		}
		if r.Steps = r.Steps[:len(r.Steps)-1]; err != nil {
			return nil, err
		}
		a.refusals = append(a.refusals[:len(a.refusals):len(a.refusals)], *refusal)
	}
}

// isSeeded reports whether each run draws the call's seed, which so cannot be compiled in.
func (c *inferred) isSeeded() bool { return c.Entry.Op.Random && c.attrs.Int("seed") == 0 }

// newStep appends the step that runs c on a kernel, and gives c's outputs their buffers.
func (r *Resolver) newStep(c *inferred, choice registry.Choice) (*Step, error) {
	op, route := c.Entry.Op, backend.RouteOf(choice.Kernel)
	in := c.In[:inputsKnownTo(choice.Kernel, op, len(c.In))]
	tensors, buffers := r.tensors.take(len(in)+len(c.out)), r.ids.take(len(in)+len(c.out))
	for i := range in {
		tensors[i], buffers[i] = kernelapi.Tensor{Tensor: in[i].Tensor, Constant: in[i].Constant}, in[i].Buffer
		if op.InputAt(i).MetaOnly && route.Serve == nil {
			tensors[i].Constant, buffers[i] = 0, None
		}
	}
	for i := range c.out {
		out := &c.out[i]
		if out.UnknownRank && route.Serve == nil {
			return nil, op.Blame("", meta.Invalidf("", "InferMeta left the rank of output %d unknown", i))
		}
		out.Buffer = r.newBuffer(Buffer{Size: out.Size()})
		tensors[len(in)+i], buffers[len(in)+i] = kernelapi.Tensor{Tensor: out.Tensor}, out.Buffer
	}
	n := len(in)
	r.Steps = append(r.Steps, Step{
		Route: route, Choice: choice, Label: c.Label, Entry: c.Entry, Query: c.query, In: buffers[:n], Out: buffers[n:],
		Call:   kernelapi.Call{Op: op.Name, In: tensors[:n:n], Out: tensors[n:], Attrs: c.attrs},
		Seeded: c.isSeeded(), Inserted: c.Inserted, Origin: r.Origin,
	})
	return &r.Steps[len(r.Steps)-1], nil
}

// inputsKnownTo leaves off the optional inputs that came with extensions which the kernel lacks.
func inputsKnownTo(kernel *registry.Kernel, op *meta.Op, given int) int {
	for _, extension := range op.Extensions {
		for _, name := range extension.Arguments {
			if i := op.InputIndex(name); i >= 0 && !slices.Contains(kernel.Extensions, extension.Name) {
				given = min(given, i)
			}
		}
	}
	return given
}

// probe returns a Refusal if the kernel declines the step.
func (r *Resolver) probe(ctx context.Context, step *Step) (*registry.Refusal, error) {
	if !r.Probe || !step.Route.Declines {
		return nil, nil
	}
	err := step.Route.Backend.Run(ctx, &engine.Request{Steps: []engine.Step{step.Request()}, Work: step.Query.Work, Probe: true})
	if declined, ok := err.(*engine.DeclinedError); ok { //nolint:errorlint // runners return it bare
		return new(Declined(step.Choice.Kernel, declined)), nil
	} else if err != nil {
		return nil, step.Failure(err)
	}
	return nil, nil
}

// Declined rules a kernel out for the reason that it gave.
func Declined(kernel *registry.Kernel, why *engine.DeclinedError) registry.Refusal {
	return registry.Refusal{Backend: kernel.Backend, Kernel: kernel, Reason: "it declines the call: " + why.Reason}
}

// Request returns the step as its backend takes it. The two share their tensors.
func (s *Step) Request() engine.Step { return engine.Step{Kernel: s.Route.Kernel, Call: s.Call} }

// Failure blames the step for an error of its backend.
func (s *Step) Failure(err error) *backend.Failure {
	return &backend.Failure{Kernel: s.Choice.Kernel, Op: s.Call.Op, Label: s.Label, Err: err}
}

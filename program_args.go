package opkit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/meta"
)

// bind takes the arguments of a run.
func (r *programRun) bind(ctx context.Context, args []Arg) error {
	switch {
	case ctx == nil:
		return errNilContext
	case r.rt.closed.Load():
		return ErrClosed
	case r.program.closed:
		return meta.Invalidf("", "the Program is closed")
	}
	g := &r.program.graph
	for range g.inputs {
		r.in, r.call.In = append(r.in, nil), append(r.call.In, nil)
	}
	for i := range args {
		switch arg := &args[i]; arg.kind {
		case argInput:
			if err := r.takeInput(arg); err != nil {
				return fmt.Errorf("input %q: %w", arg.name, err)
			}
		case argInto:
			r.into = append(r.into, arg.value.(*Tensor))
		case argPin:
			r.options.pin = arg.name
		case argThreads:
			if r.request.Threads = arg.value.(int); r.request.Threads < 0 {
				return meta.Invalidf("", "%d threads; want at least 1, or 0 for the whole budget", r.request.Threads)
			}
		case argNothing:
		default:
			return meta.Invalidf("", "a Program's run takes only Input, Into, Pin and Threads")
		}
	}
	if i := slices.Index(r.call.In, nil); i >= 0 {
		return meta.Invalidf("", "input %q is missing; want %v", g.inputs[i].name, g.values[g.inputs[i].value])
	}
	return nil
}

func (r *programRun) takeInput(arg *Arg) error {
	g := &r.program.graph
	i := slices.IndexFunc(g.inputs, func(in programInput) bool { return in.name == arg.name })
	if i < 0 {
		names := make([]string, len(g.inputs))
		for i, in := range g.inputs {
			names[i] = in.name
		}
		return meta.Invalidf("", "the Program has no such input; it takes (%s)", strings.Join(names, ", "))
	} else if r.call.In[i] != nil {
		return meta.Invalidf("", "it is given twice")
	}
	declared := &g.values[g.inputs[i].value]
	m, described := arg.value.(*meta.Tensor)
	if described {
		if err := m.Check(meta.Config{Runtime: true}); err != nil {
			return err
		}
		m = &meta.Tensor{Dims: m.Dims, DType: m.DType, Layout: declared.Layout}
		r.described = true
	} else {
		t := arg.value.(*Tensor)
		if err := r.hold(t); err != nil {
			return err
		}
		if err := t.checkWhole(); err != nil {
			return err
		}
		r.in[i], m = t, &t.meta
	}
	fits := func(have, want int) bool { return have == want || want == meta.Unknown }
	if m.DType != declared.DType || m.Layout != declared.Layout || !slices.EqualFunc(m.Dims, declared.Dims, fits) {
		return meta.Invalidf("", "got %v; want %v", *m, *declared)
	}
	r.call.In[i] = m
	return nil
}

// prepareOutputs fills r.out, with the targets or with new tensors.
func (r *programRun) prepareOutputs(ctx context.Context, outputs []*operand) error {
	if len(r.into) > 0 && len(r.into) != len(outputs) {
		return meta.Invalidf("Into", "got %d targets for %d outputs", len(r.into), len(outputs))
	}
	if len(r.out) > 0 && !slices.EqualFunc(r.out, outputs, func(t *Tensor, o *operand) bool { return t.fits(&o.Tensor) }) {
		r.discardOutputs() // they were for an earlier attempt, and an op has been redefined since
		r.out = emptied(r.out)
	}
	for i := len(r.out); i < len(outputs); i++ {
		want := &outputs[i].Tensor
		if len(r.into) > 0 {
			if err := r.checkTarget(ctx, r.into[i], want); err != nil {
				return err
			}
			r.out = append(r.out, r.into[i])
			continue
		}
		t, err := r.rt.newTensor(want)
		if err == nil {
			r.out = append(r.out, t)
			err = r.hold(t)
		}
		if err != nil {
			return fmt.Errorf("making the output %v: %w", *want, err)
		}
	}
	return nil
}

func (r *programRun) checkTarget(ctx context.Context, dst *Tensor, want *meta.Tensor) error {
	if err := r.hold(dst); err != nil {
		return &meta.ArgError{Arg: "Into", Err: err}
	}
	switch {
	case !dst.fits(want):
		return meta.Invalidf("Into", "the target is %v, but the output is %v", dst.meta, *want)
	case slices.ContainsFunc(r.in, dst.sharesBytes) || slices.ContainsFunc(r.out, dst.sharesBytes):
		return meta.Invalidf("Into", "the target shares memory with an input or another target; a Program overwrites neither")
	}
	return dst.awaitWritable(ctx)
}

func (t *Tensor) fits(output *meta.Tensor) bool {
	return t.meta.DType == output.DType && slices.Equal(t.meta.Dims, output.Dims)
}

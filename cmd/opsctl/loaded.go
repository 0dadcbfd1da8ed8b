package main

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/stopwatch"
	"github.com/opkit/opkit/meta"
)

// loadedCall is a call whose tensors are in a Runtime.
type loadedCall struct {
	rt     *opkit.Runtime
	op     *meta.Op
	inputs []loadedInput
	attrs  []opkit.Arg
}

type loadedInput struct {
	name     string
	tensor   *opkit.Tensor
	constant bool
}

// args gives the arguments for Run.
func (l *loadedCall) args(more ...opkit.Arg) (args []opkit.Arg) {
	for _, in := range l.inputs {
		args = append(args, opkit.Input(in.name, in.tensor))
	}
	return slices.Concat(args, l.attrs, more)
}

// bytesRead leaves out the inputs of which only the shape matters.
func (l *loadedCall) bytesRead() (bytes int) {
	for _, in := range l.inputs {
		if !l.op.Inputs[l.op.InputIndex(in.name)].MetaOnly {
			bytes += in.tensor.Len() * in.tensor.DType().Size()
		}
	}
	return bytes
}

func (l *loadedCall) hasConstants() bool {
	return slices.ContainsFunc(l.inputs, func(in loadedInput) bool { return in.constant })
}

func (l *loadedCall) release() {
	for _, in := range l.inputs {
		in.tensor.Release()
	}
}

// measure times the call, warm and with its outputs reused. Only a Program has constants, so a call with some runs as
// one, in a Runtime that must have no passes to rewrite it.
func (l *loadedCall) measure(ctx context.Context, pin string, limit time.Duration) (timing, error) {
	if l.hasConstants() {
		return l.measureInProgram(ctx, pin, limit)
	}
	var why opkit.Explanation
	outputs, err := l.rt.Run(ctx, l.op.Name, l.args(opkit.Pin(pin), opkit.Report(&why))...)
	if err != nil {
		return timing{}, err
	}
	args := l.args(opkit.Pin(pin))
	for _, out := range outputs {
		if !l.op.View {
			args = append(args, opkit.Into(out))
		}
		if !l.op.InPlace {
			defer out.Release()
		}
	}
	return timeOn(why.Backend, outputs, limit, func() error {
		_, err := l.rt.Run(ctx, l.op.Name, args...)
		return err
	})
}

func (l *loadedCall) measureInProgram(ctx context.Context, pin string, limit time.Duration) (timing, error) {
	b, operands, args := l.rt.NewBuilder(), slices.Clone(l.attrs), []opkit.Arg{opkit.Pin(pin)}
	for i, in := range l.inputs {
		if in.constant {
			operands = append(operands, opkit.InputValue(in.name, b.Constant(in.tensor)))
			continue
		}
		port := strconv.Itoa(i) // the members of a list share a name
		operands, args = append(operands, opkit.InputValue(in.name, b.InputMeta(port, in.tensor.Meta()))), append(args, opkit.Input(port, in.tensor))
	}
	program, err := b.Build(ctx, b.Call(ctx, l.op.Name, nil, operands...)...)
	if err != nil {
		return timing{}, err
	}
	defer program.Close()
	outputs, err := program.Run(ctx, args...) // packs the constants
	if err != nil {
		return timing{}, err
	}
	for _, out := range outputs {
		defer out.Release()
		args = append(args, opkit.Into(out))
	}
	plan, err := program.Profile(ctx, args...)
	if err != nil {
		return timing{}, err
	}
	backend := "host"
	if i := slices.IndexFunc(plan.Steps, func(s opkit.PlanStep) bool { return s.Op == l.op.Name }); i >= 0 {
		backend = plan.Steps[i].Backend
	}
	return timeOn(backend, outputs, limit, func() error {
		_, err := program.Run(ctx, args...)
		return err
	})
}

func timeOn(backend string, outputs []*opkit.Tensor, limit time.Duration, call func() error) (timing, error) {
	spread, err := stopwatch.Measure(limit, call)
	t := timing{Backend: backend, MedianNS: spread.Median, P10NS: spread.P10, P90NS: spread.P90}
	for _, out := range outputs {
		t.written += out.Len() * out.DType().Size()
	}
	return t, err
}

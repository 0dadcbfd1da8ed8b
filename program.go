package opkit

import (
	"context"
	"runtime"
	"slices"

	"github.com/opkit/opkit/internal/exec/build"
	"github.com/opkit/opkit/internal/exec/run"
	"github.com/opkit/opkit/meta"
)

// Program is a graph of ops, built once and run many times, from any number of
// goroutines. A run crosses into a backend once for each batch of steps that it
// serves. If that backend is lost, the run starts again from values that it never
// overwrites: its inputs, or those of the last point where the host had to read one.
type Program struct{ built build.Built }

// Inputs describes what a run must be given.
func (p *Program) Inputs() []Port {
	if p == nil {
		return nil
	}
	return convert(p.built.Inputs, copyPort)
}

// Outputs describes what a run returns, in order. One that was not named with OutputPort has no name.
func (p *Program) Outputs() []Port {
	if p == nil {
		return nil
	}
	return convert(p.built.Outputs, copyPort)
}

func copyPort(p build.Port) Port { return Port{p.Name, p.Meta.Clone(), slices.Clone(p.DimNames)} }

// Run computes the outputs. It takes each input by name, with Input; and also
// Into, Pin and Threads.
func (p *Program) Run(ctx context.Context, args ...Arg) (outputs []*Tensor, err error) {
	err = p.use(args, func(r *run.Run) error {
		results, err := r.Program(ctx, p.built.Program)
		outputs = outer(results)
		return err
	})
	return outputs, err
}

// Plan returns the plan that Run would follow. Inputs may come from InputMeta.
func (p *Program) Plan(ctx context.Context, args ...Arg) (Plan, error) {
	return p.report(ctx, args, (*run.Run).Plan)
}

// Profile does a run, and returns its whole plan, with the time that each step took.
func (p *Program) Profile(ctx context.Context, args ...Arg) (Plan, error) {
	return p.report(ctx, args, (*run.Run).Profile)
}

// Close waits for the runs in flight, and then lets go of the constants and of the packed forms
// that backends have made of them. A Program that is merely dropped is closed by the garbage
// collector, later. Closing again does nothing.
func (p *Program) Close() {
	if p != nil && p.built.Program != nil {
		p.built.Program.Close()
	}
}

func (p *Program) use(args []Arg, do func(*run.Run) error) error {
	if p == nil || p.built.Program == nil {
		return errNotBuilt
	}
	defer runtime.KeepAlive(p)
	r := p.built.Program.Host.Begin()
	defer r.End()
	if err := bind(r, "", args); err != nil {
		return err
	} else if len(r.Attrs) > 0 || r.Explanation != nil {
		return meta.Invalidf("", "a Program's run takes only Input, Into, Pin and Threads")
	}
	return do(r)
}

func (p *Program) report(ctx context.Context, args []Arg, how func(*run.Run, context.Context, *run.Program) (run.Report, error)) (plan Plan, err error) {
	err = p.use(args, func(r *run.Run) error {
		report, err := how(r, ctx, p.built.Program)
		plan = Plan{convert(report.Steps, func(s run.ReportedStep) PlanStep { return PlanStep(s) }), report.Workspace, report.Outputs, report.Incomplete}
		return err
	})
	return plan, err
}

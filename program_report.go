package opkit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/opkit/opkit/meta"
)

// Plan says how a Program runs for one set of input shapes. It prints as a table.
type Plan struct {
	Steps     []PlanStep
	Workspace int // bytes, for all the intermediate values
}

// PlanStep is one kernel call.
type PlanStep struct {
	Op, Backend string
	Stretch     int // from 1: steps with the same number share a crossing
	In, Out     []meta.Tensor
	Attrs       meta.Attrs    // those that are not at their default
	Time        time.Duration // set by Profile
}

// Plan returns the plan that Run would follow. Inputs may come from InputMeta.
func (p *Program) Plan(ctx context.Context, args ...Arg) (Plan, error) {
	r, err := p.begin()
	if err != nil {
		return Plan{}, err
	}
	defer r.end()
	if err = r.bind(ctx, args); err == nil {
		err = r.findPlan(ctx, r.call.In)
	}
	if err != nil {
		return Plan{}, err
	}
	return r.report(), nil
}

// Profile does a run, and returns its plan with the time that each kernel took.
func (p *Program) Profile(ctx context.Context, args ...Arg) (Plan, error) {
	r, err := p.begin()
	if err != nil {
		return Plan{}, err
	}
	defer r.end()
	r.profile = true
	if err = r.bind(ctx, args); err == nil {
		err = r.run(ctx)
	}
	if err != nil {
		return Plan{}, err
	}
	r.discardOutputs()
	return r.report(), nil
}

func (r *programRun) report() Plan {
	describe := func(operands []*operand) (metas []meta.Tensor) {
		for _, o := range operands {
			if o != nil {
				metas = append(metas, o.Clone())
			}
		}
		return metas
	}
	report, stretch := Plan{Workspace: r.plan.workspace}, 0
	for i, s := range r.plan.steps {
		if i == 0 || s.route.backend != r.plan.steps[i-1].route.backend {
			stretch++
		}
		step := PlanStep{Op: s.op.Name, Backend: s.choice.Kernel.Backend, Stretch: stretch, In: describe(s.in), Out: describe(s.out)}
		for j, a := range s.attrs {
			if a.Value.String() != s.op.Attrs[j].Default.String() {
				step.Attrs = append(step.Attrs, a)
			}
		}
		if i < len(r.times) {
			step.Time = r.times[i]
		}
		report.Steps = append(report.Steps, step)
	}
	return report
}

func (p Plan) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	var total time.Duration
	byOp := map[string]time.Duration{}
	for _, s := range p.Steps {
		total, byOp[s.Op] = total+s.Time, byOp[s.Op]+s.Time
	}
	for _, s := range p.Steps {
		fmt.Fprintf(table, "%d\t%s\t", s.Stretch, s.Backend)
		if total > 0 {
			fmt.Fprintf(table, "%v\t", s.Time.Round(100*time.Nanosecond))
		}
		fmt.Fprintf(table, "%s\t%s\n", s.Op, s.signature())
	}
	fmt.Fprintf(table, "%d steps; %d bytes of workspace\n", len(p.Steps), p.Workspace)
	if total > 0 {
		for _, op := range slices.SortedFunc(maps.Keys(byOp), func(a, b string) int { return int(byOp[b] - byOp[a]) }) {
			fmt.Fprintf(table, "%s\t%v\t%.1f%%\n", op, byOp[op].Round(time.Microsecond), 100*byOp[op].Seconds()/total.Seconds())
		}
	}
	_ = table.Flush() // a Builder cannot fail
	return text.String()
}

func (s *PlanStep) signature() string {
	var words []string
	for _, m := range s.In {
		words = append(words, m.String())
	}
	for _, a := range s.Attrs {
		words = append(words, a.Name+"="+a.Value.String())
	}
	words = append(words, "->")
	for _, m := range s.Out {
		words = append(words, m.String())
	}
	return strings.Join(words, " ")
}

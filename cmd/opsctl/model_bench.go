package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/stopwatch"
	"github.com/opkit/opkit/internal/format/atomicfile"
)

const (
	// modelBenchTime is long enough for the median of a model that takes tens of milliseconds.
	modelBenchTime = 2 * time.Second
	profileTime    = modelBenchTime / 4
	mostProfiles   = 31
	slowestSteps   = 10
)

type modelBench struct {
	Call     string      `json:"call"`
	MedianNS float64     `json:"median_ns"`
	P10NS    float64     `json:"p10_ns"`
	P90NS    float64     `json:"p90_ns"`
	Profile  []opShare   `json:"profile"` // slowest first
	Slowest  []timedStep `json:"slowest"`
}

// opShare sums the steps of one op on one backend.
type opShare struct {
	Op      string `json:"op"`
	Backend string `json:"backend"`
	Steps   int    `json:"steps"`
	TimeNS  int64  `json:"time_ns"`
}

type timedStep struct {
	stepJSON
	TimeNS int64 `json:"time_ns"`
}

func (a *app) benchModel(ctx context.Context, m *modelCall, words []string, seed uint64, trace string) error {
	if trace != "" {
		if err := checkFolders([]string{trace}); err != nil {
			return err
		}
	}
	m.assumeFixedInputs()
	args, err := m.loaded(seed)
	if err != nil {
		return err
	}
	args = append(args, opkit.Pin(a.backend))
	run := m.runner(ctx, args)
	if err := run(); err != nil { // plans, and packs the weights
		return err
	}
	spread, err := stopwatch.Measure(modelBenchTime, run)
	if err != nil {
		return err
	}
	steps, err := timeSteps(ctx, m.program, args)
	if err == nil && trace != "" {
		err = writeTrace(trace, steps)
	}
	if err != nil {
		return err
	}
	shares := sharesOf(steps)
	slices.SortStableFunc(steps, func(a, b timedStep) int { return cmp.Compare(b.TimeNS, a.TimeNS) })
	result := modelBench{strings.Join(words, " "), spread.Median, spread.P10, spread.P90, shares, steps[:min(len(steps), slowestSteps)]}
	return a.print(result, result.print)
}

// timeSteps gives each step its median over some runs. With random ops, a run may take other steps, and is then left out.
func timeSteps(ctx context.Context, program *opkit.Program, args []opkit.Arg) ([]timedStep, error) {
	var runs [][]opkit.PlanStep
	sameOp := func(a, b opkit.PlanStep) bool { return a.Op == b.Op }
	for start := time.Now(); runs == nil || len(runs) < mostProfiles && time.Since(start) < profileTime; {
		plan, err := program.Profile(ctx, args...)
		if err != nil {
			return nil, err
		} else if runs == nil || slices.EqualFunc(plan.Steps, runs[0], sameOp) {
			runs = append(runs, plan.Steps)
		}
	}
	steps, took := make([]timedStep, len(runs[0])), make([]time.Duration, len(runs))
	for i, step := range runs[0] {
		for k, run := range runs {
			took[k] = run[i].Time
		}
		slices.Sort(took)
		steps[i] = timedStep{describeStep(step), took[(len(took)-1)/2].Nanoseconds()}
	}
	return steps, nil
}

func sharesOf(steps []timedStep) []opShare {
	shares := []opShare{}
	for _, step := range steps {
		i := slices.IndexFunc(shares, func(s opShare) bool { return s.Op == step.Op && s.Backend == step.Backend })
		if i < 0 {
			i, shares = len(shares), append(shares, opShare{Op: step.Op, Backend: step.Backend})
		}
		shares[i].Steps++
		shares[i].TimeNS += step.TimeNS
	}
	slices.SortStableFunc(shares, func(a, b opShare) int { return cmp.Compare(b.TimeNS, a.TimeNS) })
	return shares
}

// traceEvent is a complete event of Chrome's trace format, whose times are in microseconds.
type traceEvent struct {
	Name     string   `json:"name"`
	Category string   `json:"cat"`
	Phase    string   `json:"ph"`
	Process  int      `json:"pid"`
	Thread   int      `json:"tid"`
	Start    float64  `json:"ts"`
	Duration float64  `json:"dur"`
	Step     stepJSON `json:"args"`
}

// writeTrace lays the steps end to end.
func writeTrace(path string, steps []timedStep) error {
	events, start := make([]traceEvent, len(steps)), int64(0)
	for i, s := range steps {
		events[i] = traceEvent{s.Op, s.Backend, "X", 1, 1, float64(start) / 1e3, float64(s.TimeNS) / 1e3, s.stepJSON}
		start += s.TimeNS
	}
	text, err := marshal(map[string]any{"traceEvents": events})
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

func (r modelBench) print(w io.Writer) {
	fmt.Fprintf(w, "%s\n%s for each run (%s to %s)\n", oneLine(r.Call), stopwatch.Format(r.MedianNS), stopwatch.Format(r.P10NS), stopwatch.Format(r.P90NS))
	var total int64
	for _, s := range r.Profile {
		total += s.TimeNS
	}
	rows := [][]string{{}, {"OP", "BACKEND", "STEPS", "TIME", "SHARE"}}
	for _, s := range r.Profile {
		share := fmt.Sprintf("%.1f%%", 100*float64(s.TimeNS)/float64(max(total, 1)))
		rows = append(rows, []string{s.Op, s.Backend, fmt.Sprint(s.Steps), stopwatch.Format(float64(s.TimeNS)), share})
	}
	printTable(w, rows)
	rows = [][]string{{}, {"SLOWEST", "OP", "INPUTS", "NODE"}}
	for _, s := range r.Slowest {
		rows = append(rows, []string{stopwatch.Format(float64(s.TimeNS)), s.Op, strings.Join(s.Inputs, " "), oneLine(s.Node)})
	}
	printTable(w, rows)
}

package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/stopwatch"
)

func (a *app) runModel(ctx context.Context, m *modelCall, seed uint64, files []string) error {
	ports := m.program.Outputs()
	if err := checkFolders(files); err != nil {
		return err
	} else if err := checkFileCount(m.path, files, len(ports)); err != nil {
		return err
	}
	args, err := m.loaded(seed)
	if err != nil {
		return err
	}
	outputs, err := m.program.Run(ctx, append(args, opkit.Pin(a.backend))...)
	if err != nil {
		return err
	}
	described := make([]outputJSON, len(outputs))
	for i, t := range outputs {
		described[i] = namedOutput(ports[i].Name, t.Meta())
	}
	document := func(outputs []outputJSON) any { return map[string]any{"outputs": outputs} }
	return a.deliver(outputs, described, files, document, func(io.Writer) {})
}

// modelBenchTime is long enough for the median of a model that takes tens of milliseconds.
const modelBenchTime = 2 * time.Second

type modelBench struct {
	Call     string    `json:"call"`
	MedianNS float64   `json:"median_ns"`
	P10NS    float64   `json:"p10_ns"`
	P90NS    float64   `json:"p90_ns"`
	Profile  []opShare `json:"profile"` // of one more run, slowest first
}

// opShare sums the steps of one op on one backend.
type opShare struct {
	Op      string `json:"op"`
	Backend string `json:"backend"`
	Steps   int    `json:"steps"`
	TimeNS  int64  `json:"time_ns"`
}

func (a *app) benchModel(ctx context.Context, m *modelCall, words []string, seed uint64) error {
	m.assumeFixedInputs()
	args, err := m.loaded(seed)
	if err != nil {
		return err
	}
	args = append(args, opkit.Pin(a.backend))
	run := func() error {
		outputs, err := m.program.Run(ctx, args...)
		for _, t := range outputs {
			t.Release()
		}
		return err
	}
	if err := run(); err != nil { // plans, and packs the weights
		return err
	}
	spread, err := stopwatch.Measure(modelBenchTime, run)
	if err != nil {
		return err
	}
	plan, err := m.program.Profile(ctx, args...)
	if err != nil {
		return err
	}
	result := modelBench{strings.Join(words, " "), spread.Median, spread.P10, spread.P90, sharesOf(plan)}
	return a.print(result, result.print)
}

func sharesOf(plan opkit.Plan) []opShare {
	shares := []opShare{}
	for _, step := range plan.Steps {
		i := slices.IndexFunc(shares, func(s opShare) bool { return s.Op == step.Op && s.Backend == step.Backend })
		if i < 0 {
			i, shares = len(shares), append(shares, opShare{Op: step.Op, Backend: step.Backend})
		}
		shares[i].Steps++
		shares[i].TimeNS += step.Time.Nanoseconds()
	}
	slices.SortStableFunc(shares, func(a, b opShare) int { return int(b.TimeNS - a.TimeNS) })
	return shares
}

func (r modelBench) print(w io.Writer) {
	fmt.Fprintf(w, "%s\n%s for each run (%s to %s)\n", r.Call, stopwatch.Format(r.MedianNS), stopwatch.Format(r.P10NS), stopwatch.Format(r.P90NS))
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
}

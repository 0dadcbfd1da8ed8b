package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/stopwatch"
	"github.com/opkit/opkit/internal/format/callfile"
	"github.com/opkit/opkit/kerneltest"
)

// callsBenchTime is shared among the calls, where there are too many for each to have comparisonTime.
const callsBenchTime = 10 * time.Second

// callsBench compares a load with and without a backend. For a model, the totals are
// those of whole runs. Otherwise they are the sums of the calls' times, by their counts.
type callsBench struct {
	Backend     string         `json:"backend"`
	Calls       []comparedCall `json:"calls"` // the greatest share of the load first
	PresentNS   float64        `json:"present_ns"`
	CandidateNS float64        `json:"candidate_ns"`
	Speedup     float64        `json:"speedup"`
	Model       string         `json:"model,omitempty"`
	Untimed     []untimedCall  `json:"untimed"`
}

// comparedCall has the times of one call. They are the same if the backend takes nothing of it.
type comparedCall struct {
	Call           string   `json:"call"`
	Count          uint64   `json:"count"`
	PresentBackend string   `json:"present_backend"`
	PresentNS      float64  `json:"present_ns"`
	CandidateNS    float64  `json:"candidate_ns"`
	Takes          []string `json:"takes"` // the call's op, or those of its parts
	InParts        bool     `json:"in_parts"`
}

type untimedCall struct {
	Call   string `json:"call"`
	Count  uint64 `json:"count"`
	Reason string `json:"reason"`
}

func (a *app) benchCalls(ctx context.Context, source *callSource, seed uint64) error {
	if a.backend == "" || a.attach != "" {
		return usagef("--calls needs --backend, with the name or the path of the backend to time, and no --attach")
	}
	subjects, err := (&tester{app: a}).subjects(ctx)
	if err != nil {
		return err
	}
	path := subjects[0].path
	text, err := a.callsFor(ctx, source, path, kerneltest.DefaultTimeout)
	if err != nil {
		return err
	}
	calls, err := callfile.Parse(text)
	if err != nil {
		return err
	}
	result := &callsBench{Calls: []comparedCall{}, Untimed: []untimedCall{}}
	err = a.withRivals(ctx, path, func(r rivals) error {
		result.Backend = r.name
		if err := result.compare(ctx, newCallTimer(r, seed, calls), load(calls), newProgress(a.stderr)); err != nil {
			return fmt.Errorf("%s: %w", source.path, err)
		}
		return nil
	}, opkit.WithoutPasses("all"))
	serves := slices.ContainsFunc(result.Calls, func(c comparedCall) bool { return len(c.Takes) > 0 })
	if err == nil && source.isModel() {
		result.Model = source.path
		err = a.withRivals(ctx, path, func(r rivals) (err error) {
			if result.PresentNS, err = a.timeModel(ctx, r.present, source, seed); err == nil {
				result.CandidateNS, err = a.timeModel(ctx, r.candidate, source, seed)
			}
			// A compiler may take a model's batches, and decline each call alone.
			serves = serves || slices.ContainsFunc(r.candidate.Stats().Calls, func(c opkit.CallStats) bool { return c.Backend == r.name })
			return err
		})
	}
	if err != nil {
		return err
	} else if !serves {
		return fmt.Errorf("%s: no call matches a kernel of backend %s, of %d that were timed and %d that cannot be",
			source.path, result.Backend, len(result.Calls), len(result.Untimed))
	}
	result.Speedup = result.PresentNS / result.CandidateNS
	return a.print(result, result.print)
}

// rivals are a host as it is, and one that has the named backend.
type rivals struct {
	present, candidate *opkit.Runtime
	name               string
}

// withRivals keeps the backend at path from the present host. Another version of it may stay there.
func (a *app) withRivals(ctx context.Context, path string, use func(rivals) error, options ...opkit.Option) error {
	return a.withCandidate(ctx, path, func(candidate *opkit.Runtime, name string) error {
		return a.withCandidate(ctx, "", func(present *opkit.Runtime, _ string) error {
			if slices.ContainsFunc(present.Backends(), func(b opkit.BackendInfo) bool { return b.State == opkit.StateReady && sameFile(b.Path, path) }) {
				if err := present.Unload(ctx, name); err != nil {
					return err
				}
			}
			return use(rivals{present, candidate, name})
		}, options...)
	}, options...)
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func (a *app) timeModel(ctx context.Context, rt *opkit.Runtime, source *callSource, seed uint64) (ns float64, err error) {
	err = a.usingModel(ctx, source.modelWords(), func(m *modelCall) error {
		m.assumeFixedInputs()
		args, err := m.loaded(seed)
		if err != nil {
			return err
		}
		spread, err := stopwatch.Measure(modelBenchTime/2, m.runner(ctx, args))
		ns = spread.Median
		return err
	})(rt)
	return ns, err
}

// load returns each call once, with its whole count, and none that only a Build made.
func load(calls []callfile.Call) (distinct []callfile.Call) {
	places := map[string]int{}
	for _, call := range calls {
		if at, seen := places[call.Text()]; seen {
			distinct[at].Count += call.Count
		} else if call.Count > 0 {
			places[call.Text()], distinct = len(distinct), append(distinct, call)
		}
	}
	return distinct
}

func (r *callsBench) compare(ctx context.Context, timer *callTimer, calls []callfile.Call, progress progress) error {
	defer progress.clear()
	for i := range calls {
		call := &calls[i]
		progress.show(i, len(calls), call.Op)
		row, err := timer.compare(ctx, call)
		if untimed, ok := errors.AsType[untimedError](err); ok {
			r.Untimed = append(r.Untimed, untimedCall{call.String(), call.Count, untimed.Error()})
			continue
		} else if err != nil {
			return err
		}
		r.Calls = append(r.Calls, row)
		r.PresentNS += float64(row.Count) * row.PresentNS
		r.CandidateNS += float64(row.Count) * row.CandidateNS
	}
	slices.SortStableFunc(r.Calls, func(a, b comparedCall) int { return cmp.Compare(b.weight(), a.weight()) })
	return nil
}

func (c comparedCall) weight() float64 { return float64(c.Count) * c.PresentNS }

func (r *callsBench) print(w io.Writer) {
	total := 0.0
	for _, c := range r.Calls {
		total += c.weight()
	}
	rows := [][]string{{"SHARE", "COUNT", "PRESENT", "", strings.ToUpper(r.Backend), "SPEED", "CALL"}}
	for _, c := range r.Calls {
		with, speed, call := "-", "", c.Call
		if len(c.Takes) > 0 {
			with, speed = stopwatch.Format(c.CandidateNS), fmt.Sprintf("%.2fx", c.PresentNS/c.CandidateNS)
			if c.InParts {
				call += " (in parts, for its " + strings.Join(c.Takes, ", ") + ")"
			}
		}
		share := fmt.Sprintf("%.1f%%", 100*c.weight()/total)
		rows = append(rows, []string{share, fmt.Sprint(c.Count), stopwatch.Format(c.PresentNS), c.PresentBackend, with, speed, call})
	}
	printTable(w, rows)
	for _, c := range r.Untimed {
		fmt.Fprintf(w, "not timed: %d of %s: %s\n", c.Count, c.Call, c.Reason)
	}
	whole := "the whole load"
	if r.Model != "" {
		whole = "a whole run of " + oneLine(r.Model)
	}
	fmt.Fprintf(w, "%s takes %s now and %s with %s: %.2f times the speed\n",
		whole, stopwatch.Format(r.PresentNS), stopwatch.Format(r.CandidateNS), r.Backend, r.Speedup)
}

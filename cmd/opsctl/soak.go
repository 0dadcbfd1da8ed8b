package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/soak"
	"github.com/opkit/opkit/internal/check/stopwatch"
	"github.com/opkit/opkit/internal/plugin/supervise"
)

// settleTime lets the watcher start, or the last fault pass, before resources are counted.
const settleTime = time.Second / 2

const maxCallers = 10_000

type soakFlags struct {
	duration, freeze, deadline time.Duration
	callers, faults, trial     int
	chaos, model               bool
	seed                       uint64
}

func (a *app) soakCommand() *cobra.Command {
	var flags soakFlags
	command := &cobra.Command{
		Use:   "soak",
		Short: "Run a checked, mixed load, with a live view of the backends",
		Long: "Run a mixed load, check every result against builtin, and show the backends and what happens\n" +
			"to them. The backend folders are watched, so backends can be replaced or killed meanwhile.\n" +
			"With --chaos, opsctl does that itself, to private copies of them.\n" +
			"With --model, the load is runs of a transformer the size of MiniLM, each of which must meet\n" +
			"--deadline. --chaos then only kills and replaces, and leaves that long between two faults.",
		Example: "  opsctl soak --duration 1m\n  opsctl soak --duration 10s --callers 32 --chaos\n  opsctl soak --duration 1m --callers 24 --chaos --model",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			switch {
			case flags.duration <= 0 || flags.callers < 1 || flags.freeze < 0 || flags.faults < 0:
				return usagef("--duration and --callers must be above 0, and --faults and --freeze-timeout not below")
			case flags.callers > maxCallers:
				return usagef("--callers is %d; want at most %d", flags.callers, maxCallers)
			case flags.faults > 0 && !flags.chaos:
				return usagef("--faults needs --chaos")
			case flags.trial < 0:
				return usagef("--trial is %d; want a number of calls", flags.trial)
			case flags.deadline <= 0 || command.Flags().Changed("deadline") && !flags.model:
				return usagef("--deadline needs --model, and must be above 0")
			}
			return a.soakWith(command.Context(), &flags)
		},
	}
	set := command.Flags()
	set.DurationVar(&flags.duration, "duration", 10*time.Second, "run for this long")
	set.IntVar(&flags.callers, "callers", 8, "call from `n` goroutines")
	set.BoolVar(&flags.chaos, "chaos", false, "kill, freeze, replace, remove and corrupt copies of the backends")
	set.IntVar(&flags.faults, "faults", 0, "with --chaos, stop early after `n` faults")
	set.IntVar(&flags.trial, "trial", 0, "try new versions on `n` calls; the faults of --chaos are then upgrades and rollbacks")
	set.DurationVar(&flags.freeze, "freeze-timeout", 2*time.Second, "take a backend for frozen after this long")
	set.BoolVar(&flags.model, "model", false, "run a model-sized Program in place of the mixed load")
	set.DurationVar(&flags.deadline, "deadline", 2*time.Second, "with --model, fail a run that takes longer than this")
	set.Uint64Var(&flags.seed, "seed", 1, "choose the data, the calls and the faults from this `seed`")
	return command
}

type soakResult struct {
	soak.Counts
	Seconds  float64                     `json:"seconds"`
	Reloads  int                         `json:"reloads"`
	Restarts int                         `json:"restarts"`
	Crashes  int                         `json:"crashes"`
	Faults   map[string]soak.FaultReport `json:"faults,omitempty"`
	NoFault  soak.FaultReport            `json:"no_fault,omitzero"`
	Before   soak.Resources              `json:"resources_before"`
	After    soak.Resources              `json:"resources_after"`
}

func (a *app) soakWith(ctx context.Context, flags *soakFlags) error {
	options := []opkit.Option{opkit.WithFreezeTimeout(flags.freeze)}
	if flags.trial > 0 {
		options = append(options, opkit.WithTrial(flags.trial))
	}
	var chaos *soak.Chaos
	if flags.chaos {
		err := a.withRuntime(ctx, func(rt *opkit.Runtime) (err error) {
			chaos, err = soak.NewChaos(rt.Backends())
			return err
		})
		if err != nil {
			return err
		}
		defer chaos.Close()
		options = append(options, opkit.WithBackendFolders(chaos.Folder))
	}
	return a.withRuntime(ctx, func(rt *opkit.Runtime) error { return a.soak(ctx, rt, flags, chaos) }, options...)
}

func (flags *soakFlags) newLoad(ctx context.Context, rt *opkit.Runtime, pin string) (*soak.Load, error) {
	if flags.model {
		return soak.NewModelLoad(ctx, rt, soak.MiniLM, flags.deadline, pin, flags.seed)
	}
	return soak.NewLoad(ctx, rt, pin, flags.seed)
}

func (a *app) soak(ctx context.Context, rt *opkit.Runtime, flags *soakFlags, chaos *soak.Chaos) error {
	load, err := flags.newLoad(ctx, rt, a.backend)
	if err != nil {
		return err
	}
	if chaos != nil {
		time.Sleep(settleTime)
	}
	result, start := soakResult{Before: soak.Measure(rt)}, time.Now()
	running, stop := context.WithTimeout(ctx, flags.duration)
	defer stop()
	var all sync.WaitGroup
	var unnoticed error
	all.Go(func() { a.watchSoak(running, rt, load) })
	if chaos != nil {
		all.Go(func() {
			defer stop()
			run := chaos.Run
			if flags.trial > 0 {
				run = chaos.RunUpgrades
			}
			unnoticed = run(running, rt, load, flags.faults, flags.seed)
			result.Faults, result.NoFault = chaos.Report()
		})
	}
	load.Run(running, flags.callers, flags.seed)
	all.Wait()
	result.Seconds = time.Since(start).Seconds()
	if chaos != nil {
		time.Sleep(settleTime)
	}
	stats := rt.Stats()
	result.Counts, result.After = load.Counts(), soak.Measure(rt)
	result.Reloads, result.Restarts, result.Crashes = stats.Reloads, stats.Restarts, stats.Crashes
	if err := cmp.Or(a.print(result, result.print), unnoticed); err != nil {
		return err
	}
	if problem := load.Problem(); problem != nil {
		return fmt.Errorf("%d calls failed and %d were wrong; the first: %w", result.Failed, result.Wrong, problem)
	} else if result.Calls == 0 {
		return errors.New("no call was made; give a longer --duration")
	}
	return nil
}

// watchSoak reports each event, and the state of things every second.
func (a *app) watchSoak(ctx context.Context, rt *opkit.Runtime, load *soak.Load) {
	start, events, ticker := time.Now(), rt.Events(ctx), time.NewTicker(time.Second)
	defer ticker.Stop()
	var last soak.Counts
	status := func() {
		now := load.Counts()
		line := fmt.Sprintf("%6.1fs  %d calls, %d failed, %d wrong", time.Since(start).Seconds(), now.Calls, now.Failed, now.Wrong)
		for _, b := range rt.Backends() {
			state := fmt.Sprintf("%d/s", now.ByBackend[b.Name]-last.ByBackend[b.Name])
			if b.State != opkit.StateReady {
				state = string(b.State)
			} else if b.Pid != 0 {
				state += fmt.Sprintf(" (pid %d)", b.Pid)
			}
			if b.Trial != nil {
				state += fmt.Sprintf(" [trial %d/%d]", b.Trial.Agreed, b.Trial.Needed)
			}
			line += " | " + b.Name + " " + state
		}
		fmt.Fprintln(a.stderr, line)
		last = now
	}
	for status(); ; {
		select {
		case <-ticker.C:
			status()
		case e, open := <-events:
			if !open {
				return
			}
			fmt.Fprintf(a.stderr, "%6.1fs  %s\n", time.Since(start).Seconds(), eventLine(&e))
			if e.Kind == opkit.EventRefused {
				printRemedy(a.stderr, e.Remedy)
			}
		}
	}
}

func eventLine(e *opkit.Event) string {
	line := e.Backend + " " + string(e.Kind)
	if reason, _, _ := strings.Cut(e.Reason, "\n"); reason != "" {
		line += ": " + reason
	}
	if e.PreviousSHA256 != "" {
		return fmt.Sprintf("%s: %v, in place of %v", line,
			supervise.Identity{Version: e.Version, Sum: e.SHA256}, supervise.Identity{Version: e.PreviousVersion, Sum: e.PreviousSHA256})
	} else if e.SHA256 != "" {
		return fmt.Sprintf("%s; %v", line, supervise.Identity{Version: e.Version, Sum: e.SHA256})
	}
	return line
}

func (r *soakResult) print(w io.Writer) {
	fmt.Fprintf(w, "%d calls in %.0f s: %d failed, %d wrong; %d reloads, %d crashes, %d restarts\n",
		r.Calls, r.Seconds, r.Failed, r.Wrong, r.Reloads, r.Crashes, r.Restarts)
	rows := [][]string{{}, {"BACKEND", "CALLS"}}
	for _, name := range slices.Sorted(maps.Keys(r.ByBackend)) {
		rows = append(rows, []string{name, fmt.Sprint(r.ByBackend[name])})
	}
	if len(r.Faults) > 0 {
		rows = append(rows, nil, []string{"FAULT", "COUNT", "SLOWEST CALL: MEDIAN", "9 IN 10", "WORST"}, faultRow("none", r.NoFault))
	}
	for _, kind := range slices.Sorted(maps.Keys(r.Faults)) {
		rows = append(rows, faultRow(kind, r.Faults[kind]))
	}
	row := func(when string, x soak.Resources) []string {
		return []string{when, fmt.Sprint(x.Descriptors), fmt.Sprint(x.Goroutines), fmt.Sprint(x.Processes), fmt.Sprint(x.HeapBytes >> 10), fmt.Sprint(x.TensorBytes >> 10)}
	}
	printTable(w, append(rows, nil, []string{"HOST", "DESCRIPTORS", "GOROUTINES", "PROCESSES", "HEAP KIB", "TENSOR KIB"}, row("before", r.Before), row("after", r.After)))
}

func faultRow(kind string, f soak.FaultReport) []string {
	row := []string{kind, fmt.Sprint(f.Count)}
	for _, took := range []time.Duration{f.MedianNS, f.P90NS, f.MaxNS} {
		row = append(row, stopwatch.Format(float64(took)))
	}
	return row
}

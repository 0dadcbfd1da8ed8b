package main

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/admin"
)

const (
	minTopInterval = 10 * time.Millisecond
	maxTopInterval = time.Minute
	// topSlack keeps the host timing its calls while a sample is late.
	topSlack = 5 * time.Second
)

func (a *app) topCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "top --host SOCKET",
		Short: "Watch a running host's calls, time, fallbacks, memory and events",
		Long: "Watch a running host's calls, time and fallbacks by op and backend, with its memory and its latest events.\n" +
			"On a terminal the view is redrawn until Ctrl-C. Otherwise, and with --json, one view is printed.",
		Example: "  opsctl top --host /run/app/opkit.sock\n  opsctl top --host /run/app/opkit.sock --interval 10s --json",
		Args:    cobra.NoArgs,
	}
	interval := command.Flags().Duration("interval", time.Second, "the `time` that each view covers")
	count := command.Flags().Int("count", 0, "print `n` views, one below another, and stop")
	command.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case *interval < minTopInterval || *interval > maxTopInterval:
			return usagef("--interval is %v; want %v to %v", *interval, minTopInterval, maxTopInterval)
		case *count < 0:
			return usagef("--count is %d; want at least 1", *count)
		case *count > 1 && a.json:
			return usagef("--json prints one view, but --count is %d", *count)
		}
		return nil
	}
	return onlyOnHost(command, func(ctx context.Context, host *admin.Client, _ []string) error {
		if screen, ok := screenOf(a.stdout); ok && *count == 0 && !a.json {
			return watch(ctx, host, *interval, func(v *topView) (bool, error) { return true, screen.draw(v) })
		}
		shown := 0
		return watch(ctx, host, *interval, func(v *topView) (bool, error) {
			shown++
			more := shown < *count
			return more, a.print(v, func(w io.Writer) {
				if v.print(w, len(v.Calls)); more {
					_, _ = io.WriteString(w, "\n")
				}
			})
		})
	})
}

// watch shows a view of each interval, until show wants no more or the user interrupts.
func watch(ctx context.Context, host *admin.Client, interval time.Duration, show func(*topView) (more bool, err error)) error {
	before, err := takeSample(ctx, host, interval)
	for more := true; more && err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
		var now *sample
		if now, err = takeSample(ctx, host, interval); err == nil {
			more, err = show(now.since(before))
			before = now
		}
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is the usual way out
	}
	return err
}

// sample is a reading of a host's counters, which only grow.
type sample struct {
	at       time.Time
	host     admin.Host
	stats    opkit.Stats
	times    []admin.Time
	backends []opkit.BackendInfo
	events   []opkit.Event
}

func takeSample(ctx context.Context, host *admin.Client, interval time.Duration) (*sample, error) {
	s := new(sample)
	if err := host.Ask(ctx, admin.AskTimes, interval+topSlack, &s.times); err != nil {
		return nil, err
	}
	if err := host.Ask(ctx, admin.AskStats, nil, &s.stats); err != nil {
		return nil, err
	}
	s.at = time.Now()
	return s, askAll(ctx, host, map[admin.Request]any{admin.AskHost: &s.host, admin.AskBackends: &s.backends, admin.AskEvents: &s.events})
}

// topView is what a host did in one interval, and how it stood at the end.
type topView struct {
	Pid         int                 `json:"pid"`
	Program     string              `json:"program"`
	Accelerated bool                `json:"accelerated"`
	Interval    time.Duration       `json:"interval_ns"`
	Calls       []topRow            `json:"calls"` // the busiest first
	Memory      opkit.MemoryStats   `json:"memory"`
	Backends    []opkit.BackendInfo `json:"backends"`
	Events      []opkit.Event       `json:"events"` // the latest, also from before the interval
}

// topRow has the counts since the host opened, and beside them those of the interval.
type topRow struct {
	opkit.CallStats
	NewCalls     uint64        `json:"new_calls"`
	NewErrors    uint64        `json:"new_errors"`
	NewFallbacks uint64        `json:"new_fallbacks"`
	Time         time.Duration `json:"time_ns"`
	Mean         time.Duration `json:"mean_ns"`
}

type opOnBackend struct{ op, backend string }

func (s *sample) since(before *sample) *topView {
	v := &topView{
		Pid: s.host.Pid, Program: s.host.Program, Accelerated: s.host.Accelerated, Interval: s.at.Sub(before.at),
		Calls: []topRow{}, Memory: s.stats.Memory, Backends: s.backends, Events: s.events,
	}
	oldCounts, oldTimes, times := before.counts(), before.timesByOp(), s.timesByOp()
	for _, c := range s.stats.Calls {
		key := opOnBackend{c.Op, c.Backend}
		old := oldCounts[key]
		row := topRow{CallStats: c, NewCalls: growth(old.Calls, c.Calls), NewErrors: growth(old.Errors, c.Errors), NewFallbacks: growth(old.Fallbacks, c.Fallbacks)}
		if timed := growth(oldTimes[key].Calls, times[key].Calls); timed > 0 {
			row.Time = growth(oldTimes[key].Total, times[key].Total)
			row.Mean = row.Time / time.Duration(timed)
		}
		v.Calls = append(v.Calls, row)
	}
	slices.SortStableFunc(v.Calls, func(a, b topRow) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Calls, a.Calls), strings.Compare(a.Op, b.Op))
	})
	return v
}

// growth takes a counter that fell for that of a new host on the same socket, which started from zero.
func growth[T uint64 | time.Duration](before, now T) T {
	if now < before {
		return now
	}
	return now - before
}

func (s *sample) counts() map[opOnBackend]opkit.CallStats {
	counts := map[opOnBackend]opkit.CallStats{}
	for _, c := range s.stats.Calls {
		counts[opOnBackend{c.Op, c.Backend}] = c
	}
	return counts
}

func (s *sample) timesByOp() map[opOnBackend]admin.Time {
	times := map[opOnBackend]admin.Time{}
	for _, t := range s.times {
		times[opOnBackend{t.Op, t.Backend}] = t
	}
	return times
}

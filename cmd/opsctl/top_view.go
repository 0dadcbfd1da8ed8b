package main

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/printable"
)

const topEvents = 5

// print leaves out the rows of calls after the first few.
func (v *topView) print(w io.Writer, few int) {
	speed := "accelerated"
	if !v.Accelerated {
		speed = "NOT accelerated"
	}
	fmt.Fprintf(w, "Host:     %s, pid %d, %s\n", oneLine(filepath.Base(v.Program)), v.Pid, speed)
	m := v.Memory
	fmt.Fprintf(w, "Memory:   %s MiB in use, %s cached, %s resident, %s at most, of %s\n",
		mebibytes(m.InUse), mebibytes(m.Cached), mebibytes(m.Resident), mebibytes(m.Peak), mebibytes(m.Budget))
	states := make([]string, len(v.Backends))
	for i, b := range v.Backends {
		states[i] = oneLine(b.Name) + " " + string(b.State)
		if b.Trial != nil {
			states[i] += fmt.Sprintf(" (trial: %d of %d)", b.Trial.Agreed, b.Trial.Needed)
		}
	}
	fmt.Fprintf(w, "Backends: %s\n\n", strings.Join(states, ", "))
	v.printCalls(w, few)
	printEvents(w, v.Events[max(0, len(v.Events)-topEvents):])
}

func mebibytes(bytes int) string { return fmt.Sprintf("%.1f", float64(bytes)/(1<<20)) }

func (v *topView) printCalls(w io.Writer, few int) {
	if len(v.Calls) == 0 {
		fmt.Fprintln(w, "The host has made no calls yet.")
		return
	}
	var total time.Duration
	for _, c := range v.Calls {
		total += c.Time
	}
	rows := [][]string{{"OP", "BACKEND", "CALLS/S", "TIME", "MEAN", "CALLS", "FALLBACKS", "ERRORS"}}
	for _, c := range v.Calls[:min(few, len(v.Calls))] {
		share, mean := "-", "-"
		if c.Time > 0 {
			share, mean = fmt.Sprintf("%.1f%%", 100*c.Time.Seconds()/total.Seconds()), threeDigits(c.Mean).String()
		}
		rows = append(rows, []string{
			c.Op, c.Backend, fmt.Sprintf("%.1f", float64(c.NewCalls)/v.Interval.Seconds()), share, mean,
			fmt.Sprint(c.Calls), withNew(c.Fallbacks, c.NewFallbacks), withNew(c.Errors, c.NewErrors),
		})
	}
	if printTable(w, rows); few < len(v.Calls) {
		fmt.Fprintf(w, "and %d more\n", len(v.Calls)-few)
	}
}

func threeDigits(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

func withNew(total, recent uint64) string {
	if recent == 0 {
		return fmt.Sprint(total)
	}
	return fmt.Sprintf("%d (+%d)", total, recent)
}

func printEvents(w io.Writer, events []opkit.Event) {
	if len(events) == 0 {
		return
	}
	rows := [][]string{{}, {"WHEN", "BACKEND", "EVENT", "DETAIL"}}
	for _, e := range events {
		detail, _, _ := strings.Cut(cmp.Or(e.Reason, e.Path), "\n")
		if e.SHA256 != "" {
			detail = strings.TrimSpace(fmt.Sprintf("%s (sha256 %.12s) %s", e.Version, e.SHA256, detail))
		}
		rows = append(rows, []string{e.Time.Local().Format("Jan _2 15:04:05"), oneLine(e.Backend), string(e.Kind), oneLine(detail)})
	}
	printTable(w, rows)
}

// fit returns the view's lines, giving up the least busy rows first.
func (v *topView) fit(width, height int) []string {
	render := func(few int) []string {
		var text strings.Builder
		v.print(&text, few)
		return strings.Split(strings.TrimSuffix(printable.Text(text.String()), "\n"), "\n")
	}
	lines := render(len(v.Calls))
	if excess := len(lines) - height; excess > 0 {
		lines = render(max(1, len(v.Calls)-excess-1))
	}
	lines = lines[:min(len(lines), height)]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", width, line)
	}
	return lines
}

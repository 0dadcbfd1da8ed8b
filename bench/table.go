package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/internal/kernel/cpu"
)

// result is a row, timed.
type result struct {
	row
	times
}

// heldPlugin is what the held peers are compared with.
const heldPlugin = "plugin" + heldSuffix

func (t times) fastestHeld() float64 {
	var names []string
	for _, library := range pythonLibraries() {
		names = append(names, library+heldSuffix)
	}
	return t.fastest(names...)
}

// fastestPeer counts the held peers too, since they are sometimes the faster.
func (t times) fastestPeer() float64 {
	free := t.fastest(pythonLibraries()...)
	if held := t.fastestHeld(); held > 0 {
		return min(free, held)
	}
	return free
}

func (t times) fastestOfAll() float64 {
	if ns := t.fastest("gonum", "vek"); ns > 0 {
		return min(ns, t.fastestPeer())
	}
	return t.fastestPeer()
}

func (r result) speedUp() float64 { return r.fastestPeer() / r.times["plugin"] }

// table times opkit beside the peers.
func (s *session) table(w io.Writer) error {
	rows := slices.DeleteFunc(tableRows(), func(r row) bool { return !s.only.MatchString(r.String()) })
	if len(rows) == 0 {
		return fmt.Errorf("no row matches %q", s.only)
	}
	peers, err := s.startLibraries()
	if err != nil {
		return err
	}
	defer peers.close()
	if s.hasAVX512() {
		if s.held, err = s.openHeld(); err != nil {
			return err
		}
		defer s.held.Close()
	}
	var results []result
	for _, r := range rows {
		t, err := s.timeRow(r, peers)
		if err != nil {
			return fmt.Errorf("%v: %w", r, err)
		}
		fmt.Fprintf(os.Stderr, "%-36v %9s %6s\n", r, duration(t["plugin"]), ratio(t.fastestPeer(), t["plugin"]))
		results = append(results, result{r, t})
	}
	writeTable(w, results)
	if err := s.describeMachine(w, peers); err != nil || s.docs == "" || s.python == "" {
		return err
	}
	return os.WriteFile(filepath.Join(s.docs, "performance.svg"), opsChart(results), 0o644)
}

func opsChart(results []result) []byte {
	var bars []bar
	for _, r := range results {
		if r.group == extra {
			continue
		}
		b := bar{name: r.String(), speedUp: r.speedUp()}
		if held := r.fastestHeld(); held > 0 {
			b.ring = held / r.times[heldPlugin]
		}
		bars = append(bars, b)
	}
	return chart("the fastest Python peer", "with both sides held to AVX2", bars)
}

func (s *session) timeRow(r row, peers *pythons) (times, error) {
	var f field
	defer f.release()
	enter := func(name string, h host) (*job, error) {
		if r.pinned {
			return s.enter(&f, name, h, r.workload, opkit.Pin(h.vector.Name))
		}
		return s.enter(&f, name, h, r.workload)
	}
	j, err := enter("plugin", s.plugin)
	if err != nil {
		return nil, err
	}
	linked := s.linked
	if r.pause > 0 { // a host with both should wake no worker for so little
		if linked, err = s.openPlugins(opkit.WithBackend(native.New())); err != nil {
			return nil, err
		}
		defer linked.Close()
	}
	if _, err := enter("linked", linked); err != nil {
		return nil, err
	}
	if s.held.Runtime != nil {
		if _, err := enter(heldPlugin, s.held); err != nil {
			return nil, err
		}
	}
	for name, run := range goLibraries(r.workload) {
		if err := enterLoop(&f, name, j, run); err != nil {
			return nil, err
		}
	}
	if err := peers.enter(&f, r.workload, j); err != nil {
		return nil, err
	}
	if err := f.check(r.workload); err != nil {
		return nil, err
	}
	runtime.GC() // so that no collection runs in somebody's turn
	return s.race(f, r.pause)
}

// cell gives a contender's time, and in brackets its time when held to AVX2.
func (t times) cell(name string) string {
	if held := t[name+heldSuffix]; held > 0 {
		return duration(t[name]) + " (" + duration(held) + ")"
	}
	return duration(t[name])
}

func writeTable(w io.Writer, results []result) {
	titles := []string{"Work", "Speed-up"}
	anyHeld := slices.ContainsFunc(results, func(r result) bool { return r.fastestHeld() > 0 })
	if anyHeld {
		titles = append(titles, "Both held to AVX2")
	}
	header(w, slices.Concat(titles, []string{"opkit", "linked in"}, pythonLibraries(), []string{"vek", "gonum"})...)
	for _, r := range results {
		cells := []string{r.String(), ratio(r.fastestPeer(), r.times["plugin"])}
		if anyHeld {
			cells = append(cells, ratio(r.fastestHeld(), r.times[heldPlugin]))
		}
		cells = append(cells, r.cell("plugin"), duration(r.times["linked"]))
		for _, library := range pythonLibraries() {
			cells = append(cells, r.cell(library))
		}
		line(w, append(cells, duration(r.times["vek"]), duration(r.times["gonum"]))...)
	}
	fmt.Fprintln(w)
	for _, mean := range []struct {
		over, ours string
		of         func(times) float64
	}{
		{"the fastest Python peer", "plugin", times.fastestPeer},
		{"the fastest one, with both sides held to AVX2", heldPlugin, times.fastestHeld},
		{"the fastest of all, vek included", "plugin", times.fastestOfAll},
	} {
		var speedUps []float64
		for _, r := range results {
			if ns := mean.of(r.times); r.group == core && ns > 0 {
				speedUps = append(speedUps, ns/r.times[mean.ours])
			}
		}
		if len(speedUps) > 0 {
			fmt.Fprintf(w, "- Geometric mean of %d core rows, over %s: **%.2f**.\n", len(speedUps), mean.over, stat.GeometricMean(speedUps, nil))
		}
	}
}

func (s *session) describeMachine(w io.Writer, peers *pythons) error {
	limit, err := s.limits()
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "- Limits in the same run: copying memory moves %.0f GB/s, reads and writes added", limit.bandwidth)
	if limit.avx2 > 0 {
		fmt.Fprintf(w, "; the FMA peak is %.0f GFLOP/s with AVX2", limit.avx2)
	}
	if limit.avx512 > 0 {
		fmt.Fprintf(w, " and %.0f with AVX-512", limit.avx512)
	}
	fmt.Fprintln(w, ".")
	s.describeSoftware(w, peers)
	return nil
}

func (s *session) describeSoftware(w io.Writer, peers *pythons) {
	fmt.Fprintf(w, "- %s, %d threads, the %s plugin; %s.\n", cpu.Brand(), s.threads, s.plugin.vector.Name, peers.versions())
}

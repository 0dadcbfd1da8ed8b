package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"
)

// loading reports the time from a model's file to its first result, and the memory that it takes.
func (s *session) loading(w io.Writer) error {
	chosen, err := s.chosenModels()
	if err != nil {
		return err
	}
	peers, err := s.startPythons("engines.py", onnxRuntime)
	if err != nil {
		return err
	}
	defer peers.close()
	header(w, "Model", "First result", onnxRuntime, "Times as long", "Weights", "Workspace", "Peak memory", "Less the workspace, times the weights")
	for _, m := range slices.DeleteFunc(chosen, func(m model) bool { return m.class == otherModels }) {
		t, timeErr := s.timeFirstResult(m, peers)
		used, memoryErr := s.measureMemory(m)
		if err := errors.Join(timeErr, memoryErr); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		held, weights := float64(used.peak-used.workspace), float64(used.weights)
		line(w, m.name, duration(t[ours]), duration(t[onnxRuntime]), ratio(t[ours], t[onnxRuntime]),
			megabytes(used.weights), megabytes(used.workspace), megabytes(used.peak), ratio(held, weights))
	}
	return nil
}

// afresh calls use with a new Runtime, which holds only m's inputs.
func (s *session) afresh(m model, use func(*loaded) error) error {
	h, err := s.openPlugins()
	if err != nil {
		return err
	}
	defer h.Close()
	l, err := s.readInputs(h, m)
	if err != nil {
		return err
	}
	defer l.release()
	debug.FreeOSMemory()
	return use(l)
}

func (s *session) timeFirstResult(m model, peers *pythons) (times, error) {
	f := field{once(ours, func() (ns float64, err error) {
		err = s.afresh(m, func(l *loaded) error {
			ns, err = elapsed(func() error { return l.load(m) })
			return err
		})
		return ns, err
	})}
	for _, p := range peers.all {
		f = append(f, once(p.name, func() (ns float64, err error) {
			err = p.ask(map[string]any{"do": "first_result", "folder": m.folder}, &ns)
			return ns, err
		}))
	}
	return s.race(f, 0)
}

// memoryUse is in bytes. The peak is that of the host and its plugins, above what they hold when idle.
type memoryUse struct{ weights, workspace, peak int }

func (s *session) measureMemory(m model) (used memoryUse, _ error) {
	files, _ := filepath.Glob(m.path() + "*") // with its external data
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			return used, err
		}
		used.weights += int(info.Size())
	}
	err := s.afresh(m, func(l *loaded) (err error) {
		pids := []int{os.Getpid()}
		for _, b := range l.rt.Backends() {
			if b.Pid != 0 && !slices.Contains(pids, b.Pid) {
				pids = append(pids, b.Pid)
			}
		}
		used.peak, err = peakGrowth(pids, func() error {
			if err := l.load(m); err != nil {
				return err
			}
			return l.run()
		})
		if err != nil {
			return err
		}
		plan, err := l.program.Profile(s.ctx, l.args...)
		used.workspace = plan.Workspace
		return err
	})
	return used, err
}

// peakGrowth samples the processes' memory while work runs.
func peakGrowth(pids []int, work func() error) (int, error) {
	idle, err := proportionalMemory(pids)
	if err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	peak := idle
	for working := true; working; {
		select {
		case err = <-done:
			working = false
		case <-time.After(2 * time.Millisecond):
		}
		// Pages that a plugin maps between the host's reading and its own are counted 1.5 times.
		first, firstErr := proportionalMemory(pids)
		second, secondErr := proportionalMemory(pids)
		if !working {
			err = errors.Join(err, firstErr, secondErr)
		}
		peak = max(peak, min(first, second))
	}
	return peak - idle, err
}

// proportionalMemory counts each page that the processes share once.
func proportionalMemory(pids []int) (total int, _ error) {
	for _, pid := range pids {
		size, err := memoryOf(pid, "smaps_rollup", "Pss")
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/opkit/opkit"
)

// loadTime is how long one load is kept up, in turns.
const loadTime = 10

func loadSizes() []int { return []int{4096, 65536, mega} }

// service is how a load was served, in nanoseconds.
type service struct{ perCall, median, p99 float64 }

func (s *session) serve(callers int, calls ...func() error) (service, error) {
	return serveFor(loadTime*s.turn, callers, calls...)
}

// serveFor shares calls out among callers, who repeat theirs in rotation. Every call is timed.
func serveFor(limit time.Duration, callers int, calls ...func() error) (service, error) {
	took, errs := make([][]float64, callers), make([]error, callers)
	var running sync.WaitGroup
	start := time.Now()
	for caller := range callers {
		running.Go(func() {
			var own []float64
			var err error
			for i, now := caller, time.Since(start); err == nil && (own == nil || now < limit); i += callers {
				err = calls[i%len(calls)]()
				before := now
				now = time.Since(start)
				own = append(own, float64(now-before))
			}
			took[caller], errs[caller] = own, err
		})
	}
	running.Wait()
	elapsed, all := time.Since(start), slices.Concat(took...)
	slices.Sort(all)
	return service{float64(elapsed) / float64(len(all)), all[len(all)/2], all[len(all)*99/100]}, errors.Join(errs...)
}

// adds returns calls in the plugin that share their inputs, and each have an output.
func (s *session) adds(n, count int) (*job, []func() error, error) {
	pin := opkit.Pin(s.plugin.vector.Name)
	j, err := work("add", n).prepare(s.ctx, s.plugin.Runtime, pin)
	if err != nil {
		return nil, nil, err
	}
	var calls []func() error
	for range count {
		z, err := j.hold(s.plugin.Add(s.ctx, j.in[0], j.in[1], pin))
		if err != nil {
			return nil, nil, err
		}
		calls = append(calls, func() error {
			_, err := s.plugin.Add(s.ctx, j.in[0], j.in[1], opkit.Into(z), pin)
			return err
		})
	}
	return j, calls, nil
}

// callers compares many callers with one that makes the same calls, and times short calls behind long ones.
func (s *session) callers(w io.Writer) error {
	header(w, "Work", "Callers", "Calls/s", "Against one caller", "Median", "p99")
	for _, n := range loadSizes() {
		for _, callers := range []int{8, 64} {
			j, calls, err := s.adds(n, callers)
			if err != nil {
				return err
			}
			one, oneErr := s.serve(1, calls...)
			many, manyErr := s.serve(callers, calls...)
			if j.release(); oneErr != nil || manyErr != nil {
				return errors.Join(oneErr, manyErr)
			}
			line(w, work("add", n).String(), fmt.Sprint(callers), fmt.Sprintf("%.0f", 1e9/many.perCall),
				ratio(one.perCall, many.perCall), duration(many.median), duration(many.p99))
		}
	}
	for _, long := range []workload{work("add", 16*mega), work("matmul", 2048, 2048, 2048)} {
		short, err := s.behind(long)
		if err != nil {
			return err
		}
		line(w, "add 4096 beside "+long.String(), "1 + 1", fmt.Sprintf("%.0f", 1e9/short.perCall), "", duration(short.median), duration(short.p99))
	}
	return nil
}

// behind times short calls while another caller repeats a long one.
func (s *session) behind(long workload) (service, error) {
	slow, err := long.prepare(s.ctx, s.plugin.Runtime)
	if err != nil {
		return service{}, err
	}
	defer slow.release()
	j, calls, err := s.adds(loadSizes()[0], 1)
	if err != nil {
		return service{}, err
	}
	defer j.release()
	done := make(chan error)
	go func() {
		_, err := s.serve(1, slow.call)
		done <- err
	}()
	short, err := s.serve(1, calls...)
	return short, errors.Join(err, <-done)
}

// latency writes the cells of one line of crowded's table.
func (s *session) latency(w io.Writer) error {
	var cells []string
	for _, n := range loadSizes() {
		j, calls, err := s.adds(n, 1)
		if err != nil {
			return err
		}
		served, err := s.serve(1, calls...)
		if j.release(); err != nil {
			return err
		}
		cells = append(cells, duration(served.perCall), duration(served.p99))
	}
	line(w, cells...)
	return nil
}

// crowded runs latency in a new process, which finds the machine as a service would.
func (s *session) crowded(w io.Writer) error {
	titles := []string{"Machine"}
	for _, n := range loadSizes() {
		titles = append(titles, work("add", n).String()+", mean", "p99")
	}
	header(w, titles...)
	for _, machine := range []struct {
		name   string
		busy   int
		oneCPU bool
	}{
		{"quiet", 0, false},
		{"one CPU", 0, true},
		{"one busy process", 1, false},
		{"a busy process for each core", s.threads, false},
	} {
		cells, err := s.latencyAmong(machine.busy, machine.oneCPU)
		if err != nil {
			return fmt.Errorf("%s: %w", machine.name, err)
		}
		fmt.Fprintf(w, "| %s %s", machine.name, cells[:len(cells)-1])
	}
	return nil
}

func (s *session) latencyAmong(busy int, oneCPU bool) ([]byte, error) {
	for range busy {
		neighbour := exec.CommandContext(s.ctx, "sh", "-c", "while :; do :; done")
		neighbour.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := neighbour.Start(); err != nil {
			return nil, err
		}
		defer end(neighbour)
	}
	if oneCPU { // a child inherits the affinity of the thread that starts it
		unpin, err := pinThread(0)
		if err != nil {
			return nil, err
		}
		defer unpin()
	}
	child := exec.CommandContext(s.ctx, "/proc/self/exe", "-plugins", s.plugins, "-turn", s.turn.String(), "latency")
	child.Stderr = os.Stderr
	return child.Output()
}

func end(process *exec.Cmd) {
	_ = process.Process.Kill()
	_ = process.Wait()
}

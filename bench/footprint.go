package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// footprint reports what opening costs, and what a backend costs once its work is done.
func (s *session) footprint(w io.Writer) error {
	var opens []float64
	for range s.rounds {
		start := time.Now()
		h, err := s.openPlugins()
		if err != nil {
			return err
		}
		opens = append(opens, float64(time.Since(start)))
		if err := h.Close(); err != nil {
			return err
		}
	}
	fmt.Fprintf(w, "- `Open` with the standard plugins takes %s.\n", duration(median(opens)))

	for _, load := range []workload{work("transpose", 2048, 2048), work("randperm", mega), work("matmul", 1024, 1024, 1024)} {
		j, err := load.prepare(s.ctx, s.plugin.Runtime)
		if err != nil {
			return err
		}
		j.release()
	}
	const settle, watch = 100 * time.Millisecond, 2 * time.Second
	pid := s.plugin.vector.Pid
	time.Sleep(settle)
	before, err := cpuTimeOf(pid)
	if err != nil {
		return err
	}
	time.Sleep(watch)
	after, err := cpuTimeOf(pid)
	if err != nil {
		return err
	}
	heap, err := memoryOf(pid, "status", "RssAnon")
	if err != nil {
		return err
	}
	code, err := memoryOf(pid, "status", "RssFile")
	fmt.Fprintf(w, "- Idle after work, the %s plugin uses %.2f%% of a core. It holds %s of its own, and %s of its program's file.\n",
		s.plugin.vector.Name, 100*float64(after-before)/float64(watch), megabytes(heap), megabytes(code))
	return err
}

// memoryOf returns a line of one of a process's files in /proc, in bytes.
func memoryOf(pid int, file, kind string) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), kind+":")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	return kib << 10, err
}

func cpuTimeOf(pid int) (total time.Duration, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if len(threads) == 0 {
		return 0, fmt.Errorf("process %d has no schedstat in /proc", pid)
	}
	for _, path := range threads {
		stat, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		var ran time.Duration
		if _, err := fmt.Sscan(string(stat), &ran); err != nil {
			return 0, err
		}
		total += ran
	}
	return total, nil
}

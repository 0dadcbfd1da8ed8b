package main

import (
	"bytes"
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// limits are what the machine can do on all threads.
type limits struct {
	bandwidth    float64 // GB/s read plus written, by a copy that outgrows the caches
	avx2, avx512 float64 // GFLOP/s, or 0 if unknown
}

func (s *session) limits() (limits, error) {
	const copied, steps = 256 << 20, 1 << 23
	src, dst, share := bytes.Repeat([]byte{1}, copied), make([]byte, copied), copied/s.threads
	f := field{
		s.onAllThreads("copy", func(i int) { copy(dst[i*share:][:share], src[i*share:]) }),
		s.onAllThreads("avx2", func(int) { multiplyAdd(steps) }),
	}
	if s.hasAVX512() {
		f = append(f, s.onAllThreads("avx512", func(int) { multiplyAddWide(steps) }))
	}
	t, err := s.race(f, 0)
	flops := float64(s.threads * steps * flopsPerStep)
	l := limits{bandwidth: 2 * copied / t["copy"], avx2: flops / t["avx2"]}
	if s.hasAVX512() {
		l.avx512 = 2 * flops / t["avx512"]
	}
	return l, err
}

// onAllThreads pins each thread, since the system may leave two on one core for milliseconds.
func (s *session) onAllThreads(name string, run func(thread int)) contender {
	return contender{name: name, time: timer(func() error {
		var threads, pinned sync.WaitGroup
		failures := make([]error, s.threads)
		pinned.Add(s.threads)
		for i := range s.threads {
			threads.Go(func() {
				unpin, err := pinThread(i)
				pinned.Done()
				if failures[i] = err; err == nil {
					defer unpin()
					pinned.Wait()
					run(i)
				}
			})
		}
		threads.Wait()
		return errors.Join(failures...)
	})}
}

// pinThread ties the calling goroutine to the nth of the cores that it may use.
func pinThread(n int) (unpin func(), err error) {
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	one.Set(cores[n%len(cores)])
	runtime.LockOSThread()
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	return func() {
		_ = unix.SchedSetaffinity(0, &allowed)
		runtime.UnlockOSThread()
	}, nil
}

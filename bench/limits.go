package main

import (
	"bytes"
	"sync"
)

// limits measures what the machine can do on all threads: GB/s read plus
// written by a copy that outgrows the caches, and GFLOP/s, or 0 if unknown.
func (s *session) limits() (bandwidth, flops float64, err error) {
	const copied, steps = 256 << 20, 1 << 22
	src, dst, share := bytes.Repeat([]byte{1}, copied), make([]byte, copied), copied/s.threads
	onAllThreads := func(name string, run func(thread int)) contender {
		return contender{name: name, time: timer(func() error {
			var threads sync.WaitGroup
			for i := range s.threads {
				threads.Go(func() { run(i) })
			}
			threads.Wait()
			return nil
		})}
	}
	t, err := s.race(field{
		onAllThreads("copy", func(i int) { copy(dst[i*share:][:share], src[i*share:]) }),
		onAllThreads("fma", func(int) { multiplyAdd(steps) }),
	}, 0)
	return 2 * copied / t["copy"], float64(s.threads*steps*flopsPerStep) / t["fma"], err
}

// Package stopwatch times a call by repeating it.
package stopwatch

import (
	"fmt"
	"slices"
	"time"
)

// Spread summarizes the time of one call, in nanoseconds.
type Spread struct{ P10, Median, P90 float64 }

// Measure warms call up, and then times it for about limit. Short calls are
// timed in batches, so that reading the clock does not count.
func Measure(limit time.Duration, call func() error) (Spread, error) {
	const shortestBatch, fewestSamples = 50 * time.Microsecond, 3
	size := 1
	batch := func() (time.Duration, error) {
		start := time.Now()
		for range size {
			if err := call(); err != nil {
				return 0, err
			}
		}
		return max(time.Since(start), 1), nil
	}
	for start := time.Now(); time.Since(start) < limit/10; {
		took, err := batch()
		if err != nil {
			return Spread{}, err
		}
		if took < shortestBatch {
			size *= 2
		}
	}
	var samples []float64
	for start := time.Now(); len(samples) < fewestSamples || time.Since(start) < limit; {
		took, err := batch()
		if err != nil {
			return Spread{}, err
		}
		samples = append(samples, float64(took)/float64(size))
	}
	slices.Sort(samples)
	n := len(samples)
	return Spread{samples[n/10], samples[n/2], samples[n*9/10]}, nil
}

// Format writes nanoseconds to three digits, in a unit that suits them.
func Format(ns float64) string {
	for _, unit := range []string{"ns", "µs", "ms"} {
		if ns < 999.5 {
			return fmt.Sprintf("%.3g %s", ns, unit)
		}
		ns /= 1000
	}
	return fmt.Sprintf("%.3g s", ns)
}

package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/stopwatch"
)

// contender is one way to do a workload.
type contender struct {
	name string
	peer bool
	// time returns the median nanoseconds of a call over about one turn,
	// with a pause before each call unless that is 0.
	time    func(turn, pause time.Duration) (float64, error)
	result  func() ([]byte, error)
	release func()
}

// field is the contenders of one race.
type field []contender

func (f *field) release() {
	for _, c := range *f {
		if c.release != nil {
			c.release()
		}
	}
}

// enter adds opkit to the field.
func (s *session) enter(f *field, name string, h host, w workload, args ...opkit.Arg) (*job, error) {
	j, err := w.prepare(s.ctx, h.Runtime, args...)
	if err != nil {
		return nil, err
	}
	result := func() (data []byte, err error) {
		err = j.out.ReadBytes(func(b []byte) { data = slices.Clone(b) })
		return data, err
	}
	*f = append(*f, contender{name: name, time: timer(j.call), result: result, release: j.release})
	return j, nil
}

func timer(call func() error) func(turn, pause time.Duration) (float64, error) {
	return func(turn, pause time.Duration) (float64, error) {
		if pause == 0 {
			spread, err := stopwatch.Measure(turn, call)
			return spread.Median, err
		}
		var samples []float64
		for start := time.Now(); time.Since(start) < turn; {
			time.Sleep(pause)
			before := time.Now()
			if err := call(); err != nil {
				return 0, err
			}
			samples = append(samples, float64(time.Since(before)))
		}
		return median(samples), nil
	}
}

// times holds nanoseconds by contender.
type times map[string]float64

// fastest returns the least time among the named contenders, or 0 if none ran.
func (t times) fastest(names ...string) (ns float64) {
	for _, name := range names {
		if took := t[name]; took > 0 && (ns == 0 || took < ns) {
			ns = took
		}
	}
	return ns
}

// race gives the contenders turns, so that they meet the same noise, and
// returns each one's median over the rounds.
func (s *session) race(f field, pause time.Duration) (times, error) {
	// A peer that is far behind the other peers cannot decide a row, and sits out the later rounds.
	const qualifyingRounds, farBehind = 2, 3
	samples := make([][]float64, len(f))
	var bestPeer float64
	for round := range s.rounds {
		for k := range f {
			i := (k + round) % len(f)
			if round >= qualifyingRounds && f[i].peer && slices.Min(samples[i]) > farBehind*bestPeer {
				continue
			}
			ns, err := f[i].time(s.turn, pause)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f[i].name, err)
			}
			samples[i] = append(samples[i], ns)
			if f[i].peer && (bestPeer == 0 || ns < bestPeer) {
				bestPeer = ns
			}
		}
	}
	result := times{}
	for i, c := range f {
		result[c.name] = median(samples[i])
	}
	return result, s.ctx.Err()
}

func median(samples []float64) float64 {
	slices.Sort(samples)
	return samples[(len(samples)-1)/2]
}

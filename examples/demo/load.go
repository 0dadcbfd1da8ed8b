package main

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit"
)

const elements = 1_000_000

// load adds two tensors over and over.
type load struct {
	rt            *opkit.Runtime
	x, y, sum     *opkit.Tensor
	want          []float32
	calls, failed atomic.Int64
}

func newLoad(ctx context.Context, rt *opkit.Runtime) (l *load, err error) {
	l = &load{rt: rt}
	if l.x, err = rt.Uniform(ctx, []int{elements}); err != nil {
		return nil, err
	}
	if l.y, err = rt.Gaussian(ctx, []int{elements}); err != nil {
		return nil, err
	}
	if l.sum, err = rt.Add(ctx, l.x, l.y); err != nil {
		return nil, err
	}
	l.want, err = opkit.Values[float32](l.sum)
	return l, err
}

// start keeps calling until stop is called.
func (l *load) start(ctx context.Context) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var caller sync.WaitGroup
	caller.Go(func() {
		for running.Err() == nil {
			if _, err := l.rt.Add(ctx, l.x, l.y, opkit.Into(l.sum)); err != nil || !l.spotCheck() {
				l.failed.Add(1)
			}
			l.calls.Add(1)
		}
	})
	return func() {
		cancel()
		caller.Wait()
	}
}

// spotCheck looks at a few elements, since checking all would take longer than
// the add. It spoils them, so that the next call has to write them again.
func (l *load) spotCheck() bool {
	right := true
	err := opkit.View(l.sum, func(sum []float32) {
		for i := 0; i < elements; i += elements/16 - 1 {
			right, sum[i] = right && sum[i] == l.want[i], l.want[i]+1
		}
	})
	return right && err == nil
}

func (l *load) explain(ctx context.Context) (opkit.Explanation, error) {
	return l.rt.Explain(ctx, "add", opkit.Input("x", l.x), opkit.Input("y", l.y))
}

// time returns the median time of the add on a backend.
func (l *load) time(ctx context.Context, backend string) (time.Duration, error) {
	times := make([]time.Duration, 501)
	for i := range times {
		start := time.Now()
		if _, err := l.rt.Add(ctx, l.x, l.y, opkit.Into(l.sum), opkit.Pin(backend)); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

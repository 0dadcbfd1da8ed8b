package main

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit"
)

// load runs the layer over and over. It takes two inputs in turn, so that a stale output cannot pass.
type load struct {
	layer         *opkit.Program
	inputs        [2]*opkit.Tensor
	want          [2][]float32
	calls, failed atomic.Int64
}

func newLoad(ctx context.Context, rt *opkit.Runtime) (l *load, err error) {
	l = new(load)
	if l.layer, err = buildLayer(ctx, rt); err != nil {
		return nil, err
	}
	for i := range l.inputs {
		if l.inputs[i], err = rt.Gaussian(ctx, []int{tokens, width}); err != nil {
			return nil, err
		}
		if l.want[i], err = l.run(ctx, i); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *load) run(ctx context.Context, input int, args ...opkit.Arg) ([]float32, error) {
	out, err := l.layer.Run(ctx, append(args, opkit.Input("x", l.inputs[input]))...)
	if err != nil {
		return nil, err
	}
	defer out[0].Release()
	return opkit.Values[float32](out[0])
}

// start keeps calling until stop is called.
func (l *load) start(ctx context.Context) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var caller sync.WaitGroup
	caller.Go(func() {
		for i := 0; running.Err() == nil; i = 1 - i {
			if got, err := l.run(ctx, i); err != nil || !slices.EqualFunc(got, l.want[i], near) {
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

// near allows for the vector backends, which round differently from the portable ones.
func near(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }

// backend names the one that would run the layer's first product.
func (l *load) backend(ctx context.Context) (string, error) {
	plan, err := l.layer.Plan(ctx, opkit.Input("x", l.inputs[0]))
	if err != nil {
		return "", err
	}
	return plan.Steps[0].Backend, nil
}

// time returns the median time of the layer on a backend, and its output.
func (l *load) time(ctx context.Context, backend string, limit time.Duration) (median time.Duration, out []float32, err error) {
	var times []time.Duration
	for begin := time.Now(); len(times) < 3 || time.Since(begin) < limit; {
		start := time.Now()
		if out, err = l.run(ctx, 0, opkit.Pin(backend)); err != nil {
			return 0, nil, err
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times[len(times)/2], out, nil
}

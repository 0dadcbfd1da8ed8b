// Package soak puts a Runtime under a checked, mixed load, and can cause
// faults in its backends meanwhile.
package soak

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Load is a set of calls, each with the answer that builtin gives.
type Load struct {
	rt       *opkit.Runtime
	jobs     []job
	pin      string
	deadline time.Duration // of each call; 0 for none

	failed, wrong atomic.Uint64
	slowest       atomic.Int64 // since the last TakeSlowest
	problem       atomic.Pointer[error]
	before        []opkit.CallStats
}

type job struct {
	name string
	run  func(context.Context, ...opkit.Arg) ([]*opkit.Tensor, error)
	meta meta.Tensor
	want []byte
	// agrees compares an answer with builtin's.
	agrees func(got, want []byte) bool
}

// NewLoad prepares the calls. With a pin, it keeps those that the backend has.
func NewLoad(ctx context.Context, rt *opkit.Runtime, pin string, seed uint64) (*Load, error) {
	jobs, err := newJobs(ctx, rt, rand.New(rand.NewPCG(seed, 0)))
	if err != nil {
		return nil, err
	}
	return newLoad(ctx, rt, jobs, pin, 0)
}

func newLoad(ctx context.Context, rt *opkit.Runtime, jobs []job, pin string, deadline time.Duration) (*Load, error) {
	l := &Load{rt: rt, pin: pin, deadline: deadline}
	var unserved error
	for _, j := range jobs {
		out, err := j.run(ctx, opkit.Pin("builtin"))
		if err == nil {
			j.meta = out[0].Meta()
			err = out[0].ReadBytes(func(data []byte) { j.want = bytes.Clone(data) })
		}
		if err != nil {
			return nil, err
		}
		if pin != "" {
			_, unserved = j.run(ctx, opkit.Pin(pin), opkit.Into(out[0]))
		}
		if out[0].Release(); unserved == nil {
			l.jobs = append(l.jobs, j)
		}
	}
	if len(l.jobs) == 0 {
		return nil, unserved
	}
	l.before = rt.Stats().Calls
	return l, nil
}

// newJobs uses small whole numbers, so that every correct backend gives the same bits.
func newJobs(ctx context.Context, rt *opkit.Runtime, random *rand.Rand) (jobs []job, err error) {
	tensor := func(dims ...int) *opkit.Tensor {
		values := make([]float32, meta.Product(dims))
		for i := range values {
			values[i] = float32(1 + random.IntN(9))
		}
		t, failure := opkit.FromSlice(rt, values, dims...)
		if failure != nil {
			err = failure
		}
		return t
	}
	add := func(op string, args ...opkit.Arg) {
		jobs = append(jobs, job{name: op, agrees: bytes.Equal, run: func(ctx context.Context, more ...opkit.Arg) ([]*opkit.Tensor, error) {
			return rt.Run(ctx, op, slices.Concat(args, more)...)
		}})
	}
	for _, rows := range []int{1, 67, 509} {
		const width = 257
		x, y := opkit.Input("x", tensor(rows, width)), opkit.Input("y", tensor(rows, width))
		add("add", x, y)
		add("multiply", x, opkit.Input("y", tensor(width)))
		add("scale", x, opkit.Attr("scale", 3), opkit.Attr("bias", 1))
		add("transpose", x, opkit.Attr("perm", []int{1, 0}))
		add("colwise_sum", x)
		add("cast", x, opkit.Attr("dtype", attr.Float16))
		add("uniform", opkit.Attr("shape", []int{rows, width}), opkit.Attr("seed", rows))
	}
	b := rt.NewBuilder()
	hidden := b.Relu(b.Add(b.MatMul(b.Input("x", attr.Float32, 16, 64), b.Constant(tensor(64, 96))), b.Constant(tensor(96))))
	program, failure := b.Build(ctx, b.Transpose(b.Add(hidden, hidden), []int{1, 0}))
	if failure != nil {
		return nil, failure
	}
	x := opkit.Input("x", tensor(16, 64))
	return append(jobs, job{name: "a Program", agrees: bytes.Equal, run: func(ctx context.Context, more ...opkit.Arg) ([]*opkit.Tensor, error) {
		return program.Run(ctx, append(more, x)...)
	}}), err
}

// Run keeps that many callers busy until ctx ends. Calls in flight then finish.
func (l *Load) Run(ctx context.Context, callers int, seed uint64) {
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			random, calls := rand.New(rand.NewPCG(seed, uint64(caller))), context.WithoutCancel(ctx)
			for ctx.Err() == nil {
				l.call(calls, &l.jobs[random.IntN(len(l.jobs))], random.IntN(2) == 0)
			}
		})
	}
	all.Wait()
}

func (l *Load) call(ctx context.Context, j *job, intoTarget bool) {
	args := []opkit.Arg{opkit.Pin(l.pin)}
	if intoTarget {
		// Reused memory may hold the right answer already, but a zeroed target cannot.
		if target, err := l.rt.NewTensor(j.meta, nil); err == nil {
			defer target.Release()
			args = append(args, opkit.Into(target))
		}
	}
	if l.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.deadline)
		defer cancel()
	}
	start := time.Now()
	out, err := j.run(ctx, args...)
	for took, slowest := int64(time.Since(start)), l.slowest.Load(); took > slowest && !l.slowest.CompareAndSwap(slowest, took); {
		slowest = l.slowest.Load()
	}
	if err == nil {
		defer out[0].Release()
		err = out[0].ReadBytes(func(data []byte) {
			if !j.agrees(data, j.want) {
				l.wrong.Add(1)
				l.problem.CompareAndSwap(nil, new(fmt.Errorf("%s gave another %v than builtin", j.name, j.meta)))
			}
		})
	}
	if err != nil {
		l.failed.Add(1)
		l.problem.CompareAndSwap(nil, &err)
	}
}

// Counts says how the calls have gone so far.
type Counts struct {
	Calls     uint64            `json:"calls"` // each op of a Program is one
	Failed    uint64            `json:"failed"`
	Wrong     uint64            `json:"wrong"`
	ByBackend map[string]uint64 `json:"by_backend"` // the calls that did not fail
}

// Counts may be called while the load runs.
func (l *Load) Counts() Counts {
	counts := Counts{Failed: l.failed.Load(), Wrong: l.wrong.Load(), ByBackend: map[string]uint64{}}
	for _, s := range l.rt.Stats().Calls {
		counts.ByBackend[s.Backend] += s.Calls - s.Errors
	}
	for _, s := range l.before {
		counts.ByBackend[s.Backend] -= s.Calls - s.Errors
	}
	counts.Calls = counts.Failed
	for _, calls := range counts.ByBackend {
		counts.Calls += calls
	}
	return counts
}

// Problem is the first failure or wrong result, if there has been one.
func (l *Load) Problem() error {
	if err := l.problem.Load(); err != nil {
		return *err
	}
	return nil
}

// TakeSlowest returns the time of the slowest call that has ended since it was last asked.
func (l *Load) TakeSlowest() time.Duration { return time.Duration(l.slowest.Swap(0)) }

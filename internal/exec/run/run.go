// Package run takes calls and Programs the whole way: it has them resolved and
// placed, gives them memory, sends their batches to the backends, and decides,
// by one policy, what a failure means.
package run

import (
	"context"

	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Args are the arguments of a call, or of a Program's run.
type Args struct {
	// In has the inputs that are given by position, and then the Named ones. One that is absent or only described is nil.
	In      []*tensor.Tensor
	Named   []Named
	Attrs   meta.Attrs
	Into    []*tensor.Tensor
	Pin     string
	Threads int
	// Explanation, unless nil, is filled in by a call.
	Explanation *resolve.Explanation
}

// Named is an input that is given by name.
type Named struct {
	Name string
	Meta *meta.Tensor // set if it is only described
}

// Run is the working state of one call or one run of a Program. Runs are pooled,
// so that a call into a reused tensor allocates nothing. Get one from Begin, fill
// in its Args, call one of its methods, and then End.
type Run struct {
	Args
	host  *Host
	shard int       // of the counters and the slots
	hooks *hookList // as they were at Begin, so that no hook hears of a call that was not timed

	table   *registry.Table // of the present attempt
	history history
	holds   tensor.Holds
	request engine.Request
	batch   engine.Batch // the request's copy of an offer's
	seeds   []int64      // drawn once, for all the attempts
	out     []*tensor.Tensor
	wrote   bool            // some step may have written a result
	settled <-chan struct{} // unless nil, a backend may go on writing until it is closed
	// overwrites says that a half-finished attempt would spoil a second one.
	overwrites bool

	// These serve calls.
	op     string
	byName bool // a custom op wins over a standard one
	calls  [callSlots]*resolvedCall
	oneOff resolvedCall
	// folding says that Build is computing a constant.
	folding bool

	// These serve Programs.
	program *Program
	values  []plan.Value // a stack, for the graphs that are running
	in      []*tensor.Tensor
	exposed []*tensor.Tensor // the targets that steps have been given
	profile *profile
}

// Begin returns a Run with no arguments.
func (h *Host) Begin() *Run {
	h.Backends.MakeWay()
	r, ok := h.runs.Get().(*Run)
	if !ok {
		r = &Run{host: h, shard: int(h.made.Add(1) % backend.Shards)}
	}
	r.hooks = h.Hooks.list.Load()
	return r
}

// End lets go of everything. What the Run's methods returned is valid only until then.
func (r *Run) End() {
	r.holds.Truncate(0)
	r.In, r.Into, r.out = emptied(r.In), emptied(r.Into), emptied(r.out)
	if len(r.Named)+len(r.Attrs)+len(r.Pin)+r.Threads != 0 || r.Explanation != nil {
		clear(r.Attrs)
		r.Named, r.Attrs, r.Pin, r.Threads, r.Explanation = r.Named[:0], r.Attrs[:0], "", 0, nil
	}
	r.wrote, r.overwrites, r.history.waited = false, false, false
	r.host.runs.Put(r)
}

// emptied drops the pointers, so that a pooled Run keeps no tensor alive.
func emptied(tensors []*tensor.Tensor) []*tensor.Tensor {
	for i := 0; i < len(tensors); i++ { // for so few, faster than clear
		tensors[i] = nil
	}
	return tensors[:0]
}

// Ask puts a question to the current table, and again if it has to outlast a restart.
func (h *Host) Ask(ctx context.Context, question func(resolve.Options) error) error {
	r := h.Begin()
	defer r.End()
	return r.persist(ctx, func() error { return question(r.options()) })
}

func (r *Run) options() resolve.Options {
	return resolve.Options{Table: r.table, Pin: r.Pin, Refusals: r.history.refusals, Recording: r.host.Recorder != nil}
}

func releaseAll(tensors []*tensor.Tensor) {
	for _, t := range tensors {
		t.Release()
	}
}

package opkit

import (
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// frame is the working state of one call. Frames are pooled, so that a call
// into a reused tensor allocates nothing.
type frame struct {
	rt    *Runtime
	shard int // of the counters and lanes

	table *registry.Table
	entry *registry.Entry
	call  meta.Call
	query registry.Query

	in        []*Tensor // follows call.In; nil where absent or only described
	described bool      // some input is only described
	into      []*Tensor
	out       []*Tensor
	report    *Explanation
	inserted  []string // the casts, for an Explanation
	// convertedFrom, unless AnyLayout, is the layout of the call that this one stands in for.
	convertedFrom attr.Layout
	// hostServed says that a Service ran the op, and labelled its outputs itself.
	hostServed bool

	held      []*arena.Block
	temporary []*Tensor // released with the frame
	request   engine.Request
	choice    registry.Choice // of the kernel that ran

	shortcuts [1 << shortcutBits]*shortcut
	failed    failedAttempt
}

// Run calls an op by name, and returns its outputs.
func (rt *Runtime) Run(ctx context.Context, op string, args ...Arg) ([]*Tensor, error) {
	return rt.runMany(ctx, op, nil, nil, args)
}

// runOne serves the typed functions of ops with one output.
func (rt *Runtime) runOne(ctx context.Context, op string, in []*Tensor, params, args []Arg) (*Tensor, error) {
	return rt.call(ctx, op, in, params, args, nil)
}

func (rt *Runtime) runMany(ctx context.Context, op string, in []*Tensor, params, args []Arg) (outputs []*Tensor, err error) {
	_, err = rt.call(ctx, op, in, params, args, &outputs)
	return outputs, err
}

// call runs an op and returns its first output. Unless all is nil, it gets every output.
func (rt *Runtime) call(ctx context.Context, op string, in []*Tensor, params, args []Arg, all *[]*Tensor) (first *Tensor, err error) {
	if !rt.opened() {
		return nil, errNotOpened
	}
	rt.backends.makeWay()
	f := rt.frames.Get().(*frame)
	var call simpleCall
	simple := params == nil && op != "" && call.match(rt, in, args)
	if simple && f.takeShortcut(ctx, op, &call) {
		rt.frames.Put(f)
		if all != nil {
			*all = []*Tensor{call.dst}
		}
		return call.dst, nil
	}
	for losses := 0; ; f = rt.frames.Get().(*frame) {
		if err = f.bind(op, true, in, params, args); err == nil {
			err = f.run(ctx)
		}
		switch {
		case f.failed.err != nil:
			err = f.abandonShortcut(&call, err)
		case err == nil && simple:
			f.rememberShortcut(&call)
		}
		if err == nil && len(f.out) > 0 {
			if first = f.out[0]; all != nil {
				*all = slices.Clone(f.out)
			}
		}
		again := err != nil && f.outlast(ctx, op, &losses, &err)
		if f.finish(); !again {
			return first, err
		}
	}
}

// hold keeps t's memory valid until the frame is finished.
func (f *frame) hold(t *Tensor) error {
	if err := t.hold(); err != nil {
		return err
	}
	f.held = append(f.held, t.store.Block)
	if t.rt != f.rt {
		return meta.Invalidf("", "the tensor belongs to another Runtime")
	}
	return nil
}

func (f *frame) holdBlock(block *arena.Block) bool {
	if !block.Hold() {
		return false
	}
	f.held = append(f.held, block)
	return true
}

func (f *frame) unhold() {
	for _, block := range f.held {
		block.Unhold()
	}
	f.held = f.held[:0]
}

// finish lets go of everything, and returns the frame to the pool.
func (f *frame) finish() {
	f.unhold()
	for _, t := range f.temporary {
		t.Release()
	}
	f.temporary = emptied(f.temporary)
	f.in, f.into, f.out, f.call.In = emptied(f.in), emptied(f.into), emptied(f.out), emptied(f.call.In)
	f.query, f.report, f.described, f.hostServed = registry.Query{}, nil, false, false
	f.inserted, f.convertedFrom, f.choice, f.call.Context = nil, attr.AnyLayout, registry.Choice{}, nil
	f.request.Threads, f.request.Probe = 0, false
	f.rt.frames.Put(f)
}

// emptied drops the pointers, so that a pooled frame keeps no tensor alive.
func emptied[T any](pointers []*T) []*T {
	for i := 0; i < len(pointers); i++ { // for so few, faster than clear
		pointers[i] = nil
	}
	return pointers[:0]
}

func (f *frame) invalidf(arg, format string, args ...any) error {
	return f.call.Op.Blame(arg, meta.Invalidf("", format, args...))
}

func (f *frame) unusable(arg string, err error) error {
	if err == ErrClosed { //nolint:errorlint // hold returns it bare
		return err
	}
	return f.call.Op.Blame(arg, err)
}

package opkit

import (
	"context"
	"maps"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/arena"
	"github.com/opkit/opkit/internal/engine"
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

// bind looks the op up and takes its arguments: the leading inputs by position,
// then a typed function's parameters, then the caller's.
func (f *frame) bind(op string, runtime bool, in []*Tensor, params, args []Arg) (err error) {
	if f.rt.closed.Load() {
		return ErrClosed
	}
	if f.table, err = f.rt.table(); err != nil {
		return err
	}
	if f.entry, err = f.table.Lookup(op); err != nil {
		return err
	}
	f.call.Reset(f.entry.Op, meta.Config{Runtime: runtime})
	for range f.call.In {
		f.in = append(f.in, nil)
	}
	for i, t := range in {
		if t != nil || i >= len(f.in) {
			if err := f.setInput(i, t); err != nil {
				return err
			}
		}
	}
	for _, list := range [...][]Arg{params, args} {
		for i := range list {
			if err := f.take(&list[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *frame) take(arg *Arg) error {
	switch arg.kind {
	case argInput:
		return f.takeInput(arg)
	case argAttr:
		value, err := attr.FromAny(arg.value)
		if err != nil {
			return f.call.Op.Blame(arg.name, err)
		}
		return f.setAttr(arg.name, value)
	case argAttrs:
		values := arg.value.(attr.Map)
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if err := f.setAttr(name, values[name]); err != nil {
				return err
			}
		}
	case argInto:
		f.into = append(f.into, arg.value.(*Tensor))
	case argPin:
		f.query.Pin = arg.name
	case argThreads:
		if f.request.Threads = arg.value.(int); f.request.Threads < 0 {
			return f.invalidf("", "%d threads; want at least 1, or 0 for the whole budget", f.request.Threads)
		}
	case argReport:
		f.report = arg.value.(*Explanation)
	case argConverted:
		f.continueFrom(arg.value.(*frame))
	}
	return nil
}

func (f *frame) takeInput(arg *Arg) error {
	op := f.call.Op
	i := op.InputIndex(arg.name)
	switch {
	case i < 0:
		return f.invalidf("", "there is no input %q; the op takes %s", arg.name, op.Signature())
	case f.call.In[i] != nil && !op.Inputs[i].List:
		return f.invalidf(arg.name, "this input is given twice")
	case f.call.In[i] != nil:
		i = len(f.in)
	}
	m, described := arg.value.(*meta.Tensor)
	if !described {
		return f.setInput(i, arg.value.(*Tensor))
	}
	if err := m.Check(f.call.Config); err != nil {
		return op.Blame(arg.name, err)
	}
	if m.UnknownRank {
		return f.invalidf(arg.name, "an input's rank must be known")
	}
	if err := m.LoD.Check(m.Dims); err != nil {
		return op.Blame(arg.name, err)
	}
	if m.Layout == attr.AnyLayout {
		labelled := *m
		labelled.Layout, m = attr.NCHW, &labelled
	}
	err := f.setInput(i, nil)
	f.call.In[i], f.described = m, true
	return err
}

// setInput gives the i-th input, or with i one past the end, adds to the list.
func (f *frame) setInput(i int, t *Tensor) error {
	if i == len(f.in) {
		f.in, f.call.In = append(f.in, nil), append(f.call.In, nil)
	}
	if t == nil {
		return nil
	}
	spec := f.call.Op.InputAt(i)
	err := f.hold(t)
	if err == nil && t.store.damage.Load() != nil && !spec.MetaOnly {
		err = t.checkWhole()
	}
	if err != nil {
		return f.unusable(spec.Name, err)
	}
	f.in[i], f.call.In[i] = t, &t.meta
	if f.query.Prefer == "" {
		f.query.Prefer = t.prefer
	}
	return nil
}

func (f *frame) setAttr(name string, value attr.Attribute) error {
	if err := f.call.SetAttr(name, value); err != nil {
		return err
	}
	if i := f.call.Op.AttrIndex(name); !f.entry.KnownToAll(i) && !f.call.Attrs[i].Value.Equal(f.call.Op.Attrs[i].Default) {
		f.query.Changed |= 1 << i
	}
	return nil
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

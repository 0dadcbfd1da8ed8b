package opkit

import (
	"context"
	"errors"
	"math/bits"
	"runtime"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// A shortcut remembers a call with no attributes, one or two inputs and a
// target. InferMeta and selection are pure, so the same op on tensors of the
// same description, under the same table, needs neither again. That is most of
// the cost of a small call.
type shortcut struct {
	key         shortcutKey
	table       *registry.Table
	op, pin     string
	inputs      []meta.Input
	elementwise bool
	brief       bool // small, and in the host: it may run in a lane
	choice      registry.Choice
	route       *route
	request     engine.Request
}

// shortcutKey holds the fingerprints of the two inputs and the target. As
// a struct, unlike an array, it is kept in registers.
type shortcutKey struct{ x, y, dst uint64 }

const (
	shortcutBits = 4
	briefWork    = 4096
)

func (k shortcutKey) equal(other shortcutKey) bool {
	return (k.x^other.x)|(k.y^other.y)|(k.dst^other.dst) == 0
}

func (k shortcutKey) slot(op string) uint64 {
	mixed := k.x + bits.RotateLeft64(k.y, 21) + bits.RotateLeft64(k.dst, 42) + uint64(len(op))<<8 + uint64(op[0])
	return mixed * 0x9e3779b97f4a7c15 >> (64 - shortcutBits)
}

// refingerprint packs all that InferMeta and selection see of t into one word.
// It is 0 when that does not fit, and must be redone when a label changes.
func (t *Tensor) refingerprint() {
	const labelBits, dimBits = 11, 53
	t.fingerprint = 0
	if t.meta.LoD != nil || t.prefer != "" {
		return
	}
	var dims uint64
	width := dimBits / max(t.meta.Rank(), 1)
	for _, dim := range t.meta.Dims {
		if dim>>width != 0 {
			return
		}
		dims = dims<<width | uint64(dim)
	}
	t.fingerprint = dims<<labelBits | uint64(t.meta.Rank())<<7 | uint64(t.meta.Layout)<<4 | uint64(t.meta.DType)
}

// simpleCall is a call that may have a shortcut. With one input, y is x.
type simpleCall struct {
	x, y, dst *Tensor
	inputs    int
	names     [2]string // of the inputs, if they were given by name
	pin       string
	key       shortcutKey
}

func (c *simpleCall) match(rt *Runtime, in []*Tensor, args []Arg) bool {
	if c.inputs = len(in); c.inputs > 0 {
		c.x, c.y = in[0], in[c.inputs-1]
	}
	for i := range args {
		switch arg := &args[i]; {
		case arg.kind == argInto && c.dst == nil:
			if c.dst = arg.value.(*Tensor); c.dst == nil {
				return false
			}
		case arg.kind == argPin:
			c.pin = arg.name
		case arg.kind == argInput && len(in) == 0 && c.inputs < len(c.names) && arg.name != "":
			if c.y, _ = arg.value.(*Tensor); c.inputs == 0 {
				c.x = c.y
			}
			c.names[c.inputs] = arg.name
			c.inputs++
		default:
			return false
		}
	}
	if c.inputs > 2 {
		return false
	}
	if !c.x.plainIn(rt) || !c.y.plainIn(rt) || !c.dst.plainIn(rt) || !c.dst.store.pristine() {
		return false
	}
	c.key = shortcutKey{c.x.fingerprint, c.y.fingerprint, c.dst.fingerprint}
	return true
}

func (t *Tensor) plainIn(rt *Runtime) bool {
	return t != nil && t.rt == rt && t.fingerprint != 0 && t.store.damage.Load() == nil
}

// takeShortcut runs the call if the frame remembers its like. If it reports
// false, the call must go the long way, where f.failed says what happened here.
func (f *frame) takeShortcut(ctx context.Context, op string, c *simpleCall) bool {
	s := f.shortcuts[c.key.slot(op)]
	if s == nil || !s.key.equal(c.key) || s.table != f.rt.registry.Table() || s.op != op || !sameName(s.pin, c.pin) || !s.hasInputs(c) ||
		!s.mayOverwrite(c.x, c.dst) || !s.mayOverwrite(c.y, c.dst) || ctx == nil || ctx.Err() != nil {
		return false
	}
	lane := &f.rt.lanes[f.shard]
	inLane := s.brief && lane.enter()
	if inLane {
		c.x.store.joinLanes()
		c.y.store.joinLanes()
		c.dst.store.joinLanes()
	} else if !f.holdBlock(c.x.store.Block) || !f.holdBlock(c.y.store.Block) || !f.holdBlock(c.dst.store.Block) {
		return false
	}
	alive := !c.x.released.Load() && !c.y.released.Load() && !c.dst.released.Load() && !f.rt.closed.Load()
	var err error
	if alive {
		call := &s.request.Steps[0].Call
		call.In[len(call.In)-1].Data, call.In[0].Data, call.Out[0].Data = c.y.data, c.x.data, c.dst.data
		err = s.route.backend.run(ctx, &s.request)
	}
	if inLane {
		lane.leave()
		runtime.KeepAlive(c)
	}
	if !alive || err != nil {
		f.failed = failedAttempt{s.choice, err}
		return false
	}
	s.route.counter.record(f.shard, s.choice.Fallback, false)
	f.unhold()
	return true
}

// sameName spares the usual case, two empty names, a function call.
func sameName(a, b string) bool { return len(a)+len(b) == 0 || a == b }

func (s *shortcut) hasInputs(c *simpleCall) bool {
	return c.inputs == len(s.inputs) && (c.names[0] == "" || c.names[0] == s.inputs[0].Name && c.names[c.inputs-1] == s.inputs[c.inputs-1].Name)
}

func (s *shortcut) mayOverwrite(in, dst *Tensor) bool {
	return in.store != dst.store || in == dst && s.elementwise
}

// rememberShortcut is called when c has gone the long way, and succeeded.
func (f *frame) rememberShortcut(c *simpleCall) {
	op := f.call.Op
	if f.choice.Kernel == nil || f.choice.Convert || f.hostServed || op.Random || op.InPlace || len(f.temporary) > 0 ||
		len(f.query.Refusals) > 0 || f.rt.config.hook != nil || c.dst.fingerprint != c.key.dst ||
		len(op.Inputs) != c.inputs || len(f.in) != c.inputs || f.in[0] != c.x || op.Inputs[0].MetaOnly || op.Inputs[c.inputs-1].MetaOnly {
		return
	}
	slot := &f.shortcuts[c.key.slot(op.Name)]
	if *slot == nil {
		*slot = &shortcut{request: engine.Request{Steps: make([]engine.Step, 1)}}
	}
	s := *slot
	s.key, s.table, s.op, s.pin, s.inputs, s.elementwise = c.key, f.table, op.Name, c.pin, op.Inputs, op.Elementwise
	s.choice, s.route, s.request.Work = f.choice, f.choice.Kernel.Handle.(*route), f.query.Work
	s.brief = f.choice.Kernel.Linked() && f.query.Work <= briefWork
	step := &s.request.Steps[0]
	step.Kernel, step.Call.Op = s.route.kernel, op.Name
	step.Call.Attrs = append(step.Call.Attrs[:0], f.call.Attrs...)
	step.Call.In = step.Call.In[:0]
	for _, t := range f.in {
		step.Call.In = append(step.Call.In, kernelapi.Tensor{Tensor: t.meta})
	}
	step.Call.Out = append(step.Call.Out[:0], kernelapi.Tensor{Tensor: c.dst.meta})
}

// failedAttempt is how a shortcut went wrong.
type failedAttempt struct {
	choice registry.Choice
	err    error
}

// abandonShortcut deals with a failed shortcut when the long way has ended with
// err before reaching a kernel, as it does once the context is cancelled. It
// returns the call's error.
func (f *frame) abandonShortcut(c *simpleCall, err error) error {
	failed := f.failed
	f.failed = failedAttempt{}
	f.count(failed.choice, failed.err, time.Time{})
	switch e := failed.err.(type) { //nolint:errorlint // runners return these bare
	case *engine.DeclinedError:
	case *engine.AbandonedError:
		c.dst.markDamaged(e.Cause, e.Done)
		f.holdUntil(e.Done)
	case *engine.LostError:
		if e.Started {
			c.dst.markDamaged(e, nil)
			if kernel := failed.choice.Kernel; c.dst == c.x || c.dst == c.y {
				return &BackendLostError{Op: kernel.Op, Backend: kernel.Backend, Err: e.Cause, whyFinal: cannotRepeat}
			}
		}
	default:
		if !errors.Is(e, errRetired) {
			c.dst.markDamaged(e, nil)
		}
	}
	return err
}

package opkit

import (
	"maps"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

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

package resolve

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// inferred is a call that has passed InferMeta. Its In is its own, with a place for every input.
type inferred struct {
	Call
	attrs    meta.Attrs // all of them, as the kernel gets them
	out      []Operand  // with no buffers yet
	promoted attr.DataType
	query    registry.Query
}

// Infer runs InferMeta alone, as while a graph is being built, and adds no step. It
// returns the outputs, and the query that would choose the kernel. If the call is
// Foldable, an output's buffer may be Known.
func (r *Resolver) Infer(ctx context.Context, call Call) ([]Operand, registry.Query, error) {
	var c inferred
	if err := r.infer(ctx, &c, call, meta.Config{}); err != nil {
		return nil, c.query, err
	}
	if c.Entry.Op.View {
		return c.asView(), c.query, nil
	}
	if r.canFold(&c) {
		// With everything known, this is an ordinary call. An error in it is left to the run.
		if out, err := r.Add(ctx, call); err == nil {
			return out, c.query, nil
		}
	}
	return c.out, c.query, nil
}

func (r *Resolver) infer(ctx context.Context, c *inferred, call Call, config meta.Config) error {
	op, m := call.Entry.Op, &r.inference
	if len(call.In) > len(op.Inputs) && (len(op.Inputs) == 0 || !op.Inputs[len(op.Inputs)-1].List) {
		return op.Blame("", meta.Invalidf("", "got %d inputs; the op takes %s", len(call.In), op.Signature()))
	}
	c.Call, c.In = call, r.Operands(max(len(call.In), len(op.Inputs)))
	copy(c.In, call.In)
	m.Reset(op, config)
	m.In = slices.Grow(m.In[:0], len(c.In))[:len(c.In)]
	for i := range c.In {
		if m.In[i] = nil; c.In[i].Present() {
			m.In[i] = &c.In[i].Tensor
		}
		if c.query.Prefer == "" {
			c.query.Prefer = c.In[i].Prefer
		}
	}
	for _, a := range call.Attrs {
		if err := m.SetAttr(a.Name, a.Value); err != nil {
			return err
		}
		if i := op.AttrIndex(a.Name); !c.Entry.KnownToAll(i) && !m.Attrs[i].Value.Equal(op.Attrs[i].Default) {
			c.query.Changed |= 1 << i
		}
	}
	m.Context = ctx
	err := m.Infer()
	if err == nil && config.Runtime {
		c.query.Work = m.Work()
	}
	if m.Context = nil; err != nil {
		if ended := ctx.Err(); ended != nil && errors.Is(err, ended) {
			return fmt.Errorf("%s: %w", op.Name, ended) // the arguments are not to blame
		}
		return err
	}
	if err := r.takePlace(m, &c.query.Prefer); err != nil {
		return op.Blame("backend", err)
	}
	c.query.DType, c.query.Layout, c.query.Extensions, c.query.Convertible = m.KeyDType, m.KeyLayout, m.Extensions(), convertible(m)
	c.promoted, c.attrs, c.out = m.Promoted, r.attrs.take(len(m.Attrs)), r.operands.take(len(m.Out))
	copy(c.attrs, m.Attrs)
	for i := range m.Out {
		c.out[i] = Operand{Tensor: r.copyOf(&m.Out[i]), Prefer: c.query.Prefer}
	}
	return nil
}

// takePlace lets the attribute "backend", which the creation ops have, override the inputs' preference.
func (r *Resolver) takePlace(m *meta.Call, prefer *string) error {
	if value := m.Attrs.Lookup("backend"); value == nil || value.Kind() != attr.KindPlace {
		return nil
	}
	switch place := meta.AttrAs[attr.Place](m.Attrs, "backend"); {
	case place.Device != 0:
		return meta.Invalidf("", "there is no place %v; want cpu or a backend's name, with no device number", place)
	case place.Name == "cpu":
		*prefer = ""
	case place.Name != "":
		*prefer = place.Name
		return r.Table.CheckBackend(place.Name)
	}
	return nil
}

func (c *inferred) bytes() (total int) {
	for i := range c.In {
		if in := &c.In[i]; in.Constant == 0 && !c.Entry.Op.InputAt(i).MetaOnly {
			total = SaturatingSum(total, in.Size())
		}
	}
	for i := range c.out {
		total = SaturatingSum(total, max(c.out[i].Size(), 0))
	}
	return total
}

// SaturatingSum adds two sizes or amounts of work.
func SaturatingSum(a, b int) int { return a + min(b, math.MaxInt-a) }

// asView returns the output of an op that shares its input's memory.
func (c *inferred) asView() []Operand {
	in, out := &c.In[0], &c.out[0]
	// A packed form depends on the dims.
	if out.Buffer = in.Buffer; slices.Equal(in.Dims, out.Dims) && in.Layout == out.Layout {
		out.Constant = in.Constant
	}
	return c.out
}

// AttrFrom converts the elements of a value to the named attribute of op.
func AttrFrom(op *meta.Op, name string, value attr.Literal) (attr.Attribute, error) {
	i := op.AttrIndex(name)
	if i < 0 {
		return attr.OfTensor(value), nil // for InferMeta to refuse
	}
	converted, err := numbersOf(value, op.Attrs[i].Kind)
	if err != nil {
		return converted, op.Blame(name, err)
	}
	return converted, nil
}

func numbersOf(value attr.Literal, kind attr.Kind) (attr.Attribute, error) {
	switch {
	case kind <= attr.KindFloat64 || kind == attr.KindScalar:
		number, err := attr.ScalarFromTensor(value)
		return attr.Of(number), err
	case kind == attr.KindIntArray && (value.Type == attr.Int64 || value.Type == attr.Int32):
		list, err := attr.IntArrayFromTensors(value)
		return attr.Of(list), err
	}
	var items []attr.Literal
	for element := range slices.Chunk(value.Data, value.Type.Size()) {
		if items = append(items, attr.Literal{Type: value.Type, Data: element}); len(items) > attr.MaxListLen {
			break
		}
	}
	return attr.FromAny(items)
}

package build

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/plan"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Call is one use of an op.
type Call struct {
	Op     string
	ByName bool // a custom op wins over a standard one of the same name
	In     []Value
	Named  []Input // more inputs
	Attrs  []Attr  // a later one overrides an earlier one
	Err    error   // what was wrong with its arguments, if anything
}

// Input is one that is given by name.
type Input struct {
	Name  string
	Value Value
}

// Attr is an attribute, which is either fixed or comes from a Value.
type Attr struct {
	Name  string
	Fixed attr.Attribute
	From  Value
}

// Add adds an op. If that fails, it still returns as many Values as the caller may index.
func (b *Builder) Add(ctx context.Context, call Call) (outputs []Value) {
	err := call.Err
	if b.err == nil && err == nil {
		err = b.host.Ask(ctx, func(options resolve.Options) (err error) {
			b.resolver.Reset(options)
			outputs, err = b.add(ctx, &call)
			return err
		})
	}
	if b.ops++; b.err == nil && err == nil {
		return outputs
	}
	where := b.label
	if where == "" {
		where = fmt.Sprintf("op %d of the Program", b.ops)
	}
	return b.failAll(b.countOutputs(&call), fmt.Errorf("%s: %w", where, err))
}

func (b *Builder) add(ctx context.Context, call *Call) ([]Value, error) {
	entry, err := call.lookUp(b.resolver.Table)
	if err != nil {
		return nil, err
	}
	op := entry.Op
	standard, later := new(engine.Description).Origin(op.Name)
	n := graph.Node{Op: op.Name, Label: b.label, Custom: !standard || later && op.Since == 0}
	n.Pure = !n.Custom && !op.Random && op.Name != "empty"
	inputs, err := call.inputsOf(op)
	if err == nil {
		err = b.fitNumbers(op, inputs)
	}
	if err == nil {
		n.In, err = b.scope.reachAll(inputs)
	}
	if err != nil {
		return nil, op.Blame("", err)
	}
	standIns, inferable, err := b.takeAttrs(&n, op, call.Attrs)
	if err != nil {
		return nil, err
	}
	if op.InPlace && !op.View && !op.Inputs[0].MetaOnly {
		return nil, op.Blame("", meta.Invalidf("", "it overwrites what it reads, so it cannot be part of a Program"))
	}
	in := b.resolver.Operands(len(n.In))
	for i, id := range n.In {
		if id != graph.Absent {
			m := &b.scope.body.Values[id].Meta
			data, known := b.scope.known[id]
			in[i] = b.resolver.NewOperand(m, "", resolve.Buffer{Known: known, Data: data})
			inferable = inferable && !m.UnknownRank && m.DType != attr.Undefined
		}
	}
	if !inferable {
		return b.addUninferred(n, op, call)
	}
	described := resolve.Call{Entry: entry, In: in, Attrs: slices.Concat(n.Attrs, standIns), Foldable: n.Pure && len(n.Reads) == 0}
	out, query, err := b.resolver.Infer(ctx, described)
	if err == nil && !op.View {
		err = checkRepeatable(entry, &query)
	}
	if err != nil {
		return nil, err
	}
	metas := make([]meta.Tensor, len(out))
	for i := range out {
		metas[i] = out[i].Tensor
	}
	if len(metas) == 1 {
		b.scope.fillDims(&n, &metas[0])
	}
	values := b.scope.addNode(n, metas)
	for i, o := range out {
		if buffer := &b.resolver.Buffers[o.Buffer]; buffer.Known && o.Len() != meta.Unknown && len(n.Reads) == 0 {
			b.scope.known[values[i].id] = buffer.Data
			if n.Op == "shape" { // the rest follows by folding
				b.scope.body.Values[values[i].id].Known = buffer.Data
			}
		} else if len(out) == 1 {
			b.followHoles(ctx, &n, described, values[0])
		}
	}
	return values, nil
}

func (c *Call) lookUp(table *registry.Table) (*registry.Entry, error) {
	if c.ByName {
		return table.Lookup(c.Op)
	}
	return table.Standard(c.Op)
}

func (c *Call) inputsOf(op *meta.Op) ([]Value, error) {
	inputs := slices.Concat(c.In, make([]Value, max(len(op.Inputs)-len(c.In), 0)))
	for _, in := range c.Named {
		switch at := op.InputIndex(in.Name); {
		case at < 0:
			return nil, meta.Invalidf("", "there is no input %q; the op takes %s", in.Name, op.Signature())
		case inputs[at].scope == nil:
			inputs[at] = in.Value
		case op.Inputs[at].List:
			inputs = append(inputs, in.Value)
		default:
			return nil, meta.Invalidf(in.Name, "this input is given twice")
		}
	}
	return inputs, nil
}

// takeAttrs fills in n's attributes. It returns stand-ins for those that will be read from
// values, unless InferMeta cannot do without one of them.
func (b *Builder) takeAttrs(n *graph.Node, op *meta.Op, given []Attr) (standIns meta.Attrs, inferable bool, _ error) {
	var fixed meta.Call
	fixed.Reset(op, meta.Config{Runtime: true}) // a tensor is read now
	inferable = true
	for i, a := range given {
		fromValue := a.From.scope != nil
		literal, known := a.From.Known()
		var err error
		switch {
		case slices.ContainsFunc(given[i+1:], func(later Attr) bool { return later.Name == a.Name }):
			continue
		case fromValue && known:
			if a.Fixed, err = resolve.AttrFrom(op, a.Name, literal); err != nil {
				return nil, false, err
			}
		case fromValue && op.AttrIndex(a.Name) >= 0:
			id, err := b.scope.reach(a.From)
			if err != nil {
				return nil, false, op.Blame(a.Name, err)
			}
			standIn, ok := standInFor(op.Attrs[op.AttrIndex(a.Name)].Kind, a.From.Meta())
			n.Reads, n.ReadAs, inferable = append(n.Reads, id), append(n.ReadAs, a.Name), inferable && ok
			standIns = append(standIns, meta.NamedAttr{Name: a.Name, Value: standIn})
			continue
		}
		if err := fixed.SetAttr(a.Name, a.Fixed); err != nil {
			return nil, false, err
		}
	}
	for _, a := range fixed.Attrs {
		if a.Value.Kind() != attr.KindNone && !slices.Contains(n.ReadAs, a.Name) {
			n.Attrs = append(n.Attrs, meta.NamedAttr{Name: a.Name, Value: detached(a.Value)})
		}
	}
	return standIns, inferable, nil
}

// unread is a tensor that has no elements yet.
type unread struct{ attr.Literal }

func (unread) ReadBytes(func([]byte)) error { return attr.ErrNoData }

func standInFor(kind attr.Kind, m meta.Tensor) (attr.Attribute, bool) {
	if kind == attr.KindIntArray {
		m.DType = attr.Int64
	}
	usable := (kind == attr.KindScalar || kind == attr.KindIntArray) && m.Len() != meta.Unknown && m.DType != attr.Undefined
	return attr.OfTensor(unread{attr.Literal{Type: m.DType, Dims: m.Dims}}), usable
}

// detached returns a copy that the caller's slices cannot change. What was read
// from a tensor becomes plain, so that InferMeta relies on it.
func detached(a attr.Attribute) attr.Attribute {
	switch a.Kind() {
	case attr.KindIntArray:
		list, _ := attr.As[attr.IntArray](a)
		return attr.Of(attr.Ints(slices.Clone(list.Values)...))
	case attr.KindBools, attr.KindInt32s, attr.KindInt64s, attr.KindFloat32s, attr.KindFloat64s, attr.KindStrings, attr.KindScalar, attr.KindScalars:
		if copied, err := attr.Parse(a.Kind(), a.String()); err == nil {
			return copied
		}
	}
	return a
}

// checkRepeatable refuses an op that has no kernel, or could not be repeated after a failure.
func checkRepeatable(entry *registry.Entry, query *registry.Query) error {
	choice, err := entry.Select(query)
	if err == nil && backend.RouteOf(choice.Kernel).Serve != nil {
		return entry.Op.Blame("", plan.ErrNotRepeatable)
	}
	return err
}

// addUninferred adds an op of whose outputs nothing is known until it is planned.
func (b *Builder) addUninferred(n graph.Node, op *meta.Op, call *Call) ([]Value, error) {
	count := len(op.Outputs)
	if count == 1 && op.Outputs[0].List {
		if count = longestList(call.Attrs); count < 2 {
			return nil, op.Blame("", meta.Invalidf("", "the number of its outputs is not known yet; write it within Defer"))
		}
	}
	return b.scope.addNode(n, slices.Repeat([]meta.Tensor{unknown}, count)), nil
}

var unknown = meta.Tensor{UnknownRank: true, Layout: attr.NCHW}

// countOutputs guesses how many outputs an op that could not be added would have had.
func (b *Builder) countOutputs(call *Call) int {
	table := standardTable()
	if b.host != nil && b.host.Backends.Table() != nil {
		table = b.host.Backends.Table()
	}
	entry, err := call.lookUp(table)
	switch {
	case err != nil || len(entry.Op.Outputs) == 0:
		return 1
	case entry.Op.Outputs[0].List:
		return max(1, longestList(call.Attrs))
	}
	return len(entry.Op.Outputs)
}

var standardTable = sync.OnceValue(func() *registry.Table { return registry.New(meta.Ops(), nil) })

// longestList is the number of outputs of an op, such as split, that has one for each item of a list.
func longestList(attrs []Attr) (longest int) {
	for _, a := range attrs {
		converted, _ := a.Fixed.To(attr.KindIntArray)
		list, _ := attr.As[attr.IntArray](converted) // empty, unless it is a list
		from := a.From.Meta()
		longest = max(longest, len(list.Values), min(from.Len(), attr.MaxListLen))
	}
	return longest
}

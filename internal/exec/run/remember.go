package run

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// InferMeta and selection are pure, and are most of the cost of a small call.
// So each Run remembers the plans of its latest calls.
const (
	callSlotBits = 5
	callSlots    = 1 << callSlotBits
	mostInputs   = 8
)

// callKey is what a call's plan depends on, beside the descriptions of its inputs.
type callKey struct {
	table   *registry.Table // nil if the plan is not to be reused
	op, pin string
	byName  bool
	named   []Named
	attrs   meta.Attrs
}

func (r *Run) callSlot() **resolvedCall {
	hash := uint64(len(r.op))
	if hash > 0 {
		hash |= uint64(r.op[0])<<8 | uint64(r.op[len(r.op)-1])<<16
	}
	for _, t := range r.In {
		if t != nil {
			hash = hash*31 + uint64(len(t.Data()))<<24 + uint64(t.Meta().DType)
		}
	}
	return &r.calls[hash*0x9e3779b97f4a7c15>>(64-callSlotBits)]
}

// remembered returns the plan of an earlier call that was like this one, or nil.
func (r *Run) remembered() *resolvedCall {
	c := *r.callSlot()
	if c == nil || c.key.table != r.table || c.key.op != r.op || c.key.byName != r.byName || len(c.in) != len(r.In) || !r.isUsual() {
		return nil
	}
	for i, t := range r.In {
		if !describes(&c.in[i], t) {
			return nil
		}
	}
	if k := &c.key; len(k.pin)+len(k.named)+len(k.attrs)+len(r.Pin)+len(r.Named)+len(r.Attrs) > 0 &&
		(k.pin != r.Pin || !slices.Equal(k.named, r.Named) || !slices.EqualFunc(k.attrs, r.Attrs, sameAttr)) {
		return nil
	}
	return c
}

func (r *Run) isUsual() bool { return r.Explanation == nil && len(r.history.refusals) == 0 }

// placeFor returns where to resolve the call: in its slot, if it can be remembered.
func (r *Run) placeFor() *resolvedCall {
	if !r.isUsual() || len(r.In) > mostInputs || slices.ContainsFunc(r.Attrs, func(a meta.NamedAttr) bool { return !sameAttr(a, a) }) {
		return &r.oneOff
	}
	slot := r.callSlot()
	if *slot == nil {
		*slot = new(resolvedCall)
	}
	for i, a := range r.Attrs { // the plan outlives the caller's slice
		if a.Value.Kind() == attr.KindIntArray {
			r.Attrs[i].Value = attr.Of(attr.Ints(slices.Clone(meta.AttrAs[attr.IntArray](r.Attrs[i:], a.Name).Values)...))
		}
	}
	return *slot
}

func (r *Run) remember(c *resolvedCall) {
	if c != &r.oneOff && c.served == nil {
		c.key = callKey{r.table, r.op, r.Pin, r.byName, append(c.key.named[:0], r.Named...), append(c.key.attrs[:0], r.Attrs...)}
	}
}

func describes(o *resolve.Operand, t *tensor.Tensor) bool {
	if t == nil {
		return !o.Present()
	}
	m := t.Meta()
	return m.DType == o.DType && m.Layout == o.Layout && slices.Equal(m.Dims, o.Dims) && m.LoD == nil && o.LoD == nil && o.Present() &&
		(len(o.Prefer)+len(t.Prefer()) == 0 || o.Prefer == t.Prefer())
}

// sameAttr is false for what cannot be compared cheaply, or can change, such as a tensor.
func sameAttr(a, b meta.NamedAttr) bool {
	if a.Name != b.Name || a.Value.Kind() != b.Value.Kind() {
		return false
	}
	switch a.Value.Kind() {
	case attr.KindScalar:
		return same[attr.Scalar](a.Value, b.Value)
	case attr.KindBool:
		return same[bool](a.Value, b.Value)
	case attr.KindString:
		return same[string](a.Value, b.Value)
	case attr.KindDataType:
		return same[attr.DataType](a.Value, b.Value)
	case attr.KindLayout:
		return same[attr.Layout](a.Value, b.Value)
	case attr.KindIntArray:
		const longest = 2 * attr.MaxRank
		x, _ := attr.As[attr.IntArray](a.Value)
		y, _ := attr.As[attr.IntArray](b.Value)
		return len(x.Values) <= longest && slices.Equal(x.Values, y.Values)
	}
	return false
}

func same[T attr.Scalar | bool | string | attr.DataType | attr.Layout](a, b attr.Attribute) bool {
	x, _ := attr.As[T](a)
	y, _ := attr.As[T](b)
	return x == y
}

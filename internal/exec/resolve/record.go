package resolve

import (
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// attrsToRecord returns c's attributes, with a stand-in for each number that was read from a tensor, and so
// is the user's data. An axis stays, and so does a number that the outputs' shapes depend on.
func (r *Resolver) attrsToRecord(ctx context.Context, c *inferred) meta.Attrs {
	op, attrs := c.Entry.Op, c.attrs
	call := c.Call
	for range 2 { // one end of a range may have to wait for the other
		for i, given := range c.Attrs {
			spec := &op.Attrs[op.AttrIndex(given.Name)]
			isRead := given.Value.Kind() == attr.KindTensorRef || slices.Contains(c.Read, given.Name)
			if !isRead || spec.Name == "axis" || spec.Kind > attr.KindFloat64 && spec.Kind != attr.KindScalar {
				continue
			}
			changed := call
			changed.Attrs = slices.Clone(call.Attrs)
			if changed.Attrs[i].Value = spec.Default; spec.Default.Kind() == attr.KindNone {
				changed.Attrs[i].Value = attr.Of(attr.ScalarOf(1))
			}
			var aside Resolver
			var other inferred
			aside.Reset(r.Options)
			if aside.infer(ctx, &other, changed, meta.Config{Runtime: true}) == nil && slices.EqualFunc(c.out, other.out, sameShape) {
				call, attrs = changed, other.attrs
			}
		}
	}
	return attrs
}

func sameShape(a, b Operand) bool { return a.DType == b.DType && slices.Equal(a.Dims, b.Dims) }

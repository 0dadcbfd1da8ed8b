package opkit

import (
	"context"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// promote casts the inputs that must have a common dtype. Like every inserted
// call, the casts run wherever suits them, pin or no pin.
func (f *frame) promote(ctx context.Context) error {
	for i, t := range f.in {
		if t == nil || t.meta.DType == f.call.Promoted || !f.call.Op.InputAt(i).Promote {
			continue
		}
		cast, err := f.rt.runOne(ctx, "cast", []*Tensor{t}, nil, []Arg{Attr("dtype", f.call.Promoted)})
		if err != nil {
			return err
		}
		f.temporary = append(f.temporary, cast)
		if f.report != nil {
			f.noteCast(i, &t.meta)
		}
		if err := f.setInput(i, cast); err != nil {
			return err
		}
	}
	return nil
}

// convertible reports whether the call means the same in the other of NCHW and
// NHWC, once its rank-4 tensors are transposed.
func convertible(c *meta.Call) bool {
	if c.Op.KeepsAxes || c.KeyLayout != attr.NCHW && c.KeyLayout != attr.NHWC {
		return false
	}
	images := 0
	for i, t := range c.In {
		switch {
		case t == nil || c.Op.InputAt(i).KeepsAxes:
		case t.Rank() == 4:
			images++
		case c.Op.Elementwise && (t.Len() != 1 || t.Rank() > 4):
			return false // it broadcasts along axes that would move
		}
	}
	return images > 0
}

// runConverted reaches a kernel for another layout: it converts the inputs, runs
// the op on them, and converts the outputs back.
func (f *frame) runConverted(ctx context.Context, kernel *registry.Kernel) error {
	op, from, to := f.call.Op, f.call.KeyLayout, kernel.Layout
	in := make([]*Tensor, len(f.in))
	for i, t := range f.in {
		if in[i] = t; t != nil && t.meta.Rank() == 4 && !op.InputAt(i).KeepsAxes {
			var err error
			if in[i], err = f.transferLayout(ctx, t, from, to, nil); err != nil {
				return err
			}
		}
	}
	// Without the refusals, a call that is declined in both layouts would be converted for ever.
	args := []Arg{Pin(f.query.Pin), Threads(f.request.Threads), {kind: argRefusals, value: f.query.Refusals}}
	for _, a := range f.call.Attrs {
		if a.Name == op.LayoutFrom {
			a.Value = attr.Of(to)
		}
		args = append(args, Attr(a.Name, a.Value))
	}
	results, err := f.rt.runMany(ctx, op.Name, in, nil, args)
	if err != nil {
		return err
	}
	f.temporary = append(f.temporary, results...)
	if err := f.prepareOutputs(); err != nil {
		return err
	}
	for i, result := range results {
		if result.meta.Rank() == 4 {
			_, err = f.transferLayout(ctx, result, to, from, f.out[i])
		} else {
			err = f.copyOutput(f.out[i], result)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// transferLayout takes t to be in the layout from, whatever its label. With no
// dst, the result lasts as long as the frame.
func (f *frame) transferLayout(ctx context.Context, t *Tensor, from, to attr.Layout, dst *Tensor) (*Tensor, error) {
	labelled := t.meta
	labelled.Layout = from
	source, err := t.view(0, &labelled)
	if err != nil {
		return nil, err
	}
	defer source.Release()
	args := []Arg{Attr("layout", to)}
	if dst != nil {
		args = append(args, Into(dst))
	}
	converted, err := f.rt.runOne(ctx, "transfer_layout", []*Tensor{source}, nil, args)
	if err == nil && dst == nil {
		f.temporary = append(f.temporary, converted)
	}
	return converted, err
}

func (f *frame) copyOutput(dst, src *Tensor) error {
	if len(dst.data) != len(src.data) {
		return f.invalidf("", "an output is %v in one layout but %v in the other", dst.meta, src.meta)
	}
	return src.ReadBytes(func(data []byte) { copy(dst.data, data) })
}

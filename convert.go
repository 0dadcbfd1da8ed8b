package opkit

import (
	"context"
	"slices"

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
		if in[i] = t; f.converts(i) {
			var err error
			if in[i], err = f.transferLayout(ctx, t, from, to, nil); err != nil {
				return err
			}
		}
	}
	results, err := f.rt.runMany(ctx, op.Name, in, nil, f.convertedArgs(to))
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

// explainConverted explains the call that runConverted would make.
func (f *frame) explainConverted(ctx context.Context, to attr.Layout) (Explanation, error) {
	args := f.convertedArgs(to)
	for i, m := range f.call.In {
		if f.converts(i) {
			labelled := *m
			labelled.Layout = f.call.KeyLayout
			converted, err := f.rt.Infer(ctx, "transfer_layout", InputMeta("x", labelled), Attr("layout", to))
			if err != nil {
				return Explanation{}, err
			}
			m = &converted[0]
		}
		if m != nil {
			args = append(args, InputMeta(f.call.Op.InputAt(i).Name, *m))
		}
	}
	return f.rt.Explain(ctx, f.call.Op.Name, args...)
}

// converts reports whether a conversion moves the axes of the i-th input.
func (f *frame) converts(i int) bool {
	m := f.call.In[i]
	return m != nil && m.Rank() == 4 && !f.call.Op.InputAt(i).KeepsAxes
}

// convertedArgs are the call's attributes and options, for its stand-in in another layout.
func (f *frame) convertedArgs(to attr.Layout) []Arg {
	args := []Arg{{kind: argConverted, value: f}}
	for _, a := range f.call.Attrs {
		if a.Name == f.call.Op.LayoutFrom {
			a.Value = attr.Of(to)
		}
		args = append(args, Attr(a.Name, a.Value))
	}
	return args
}

// continueFrom makes f the stand-in of a call in another layout. Without that
// call's refusals, one that is declined in both would be converted for ever.
func (f *frame) continueFrom(original *frame) {
	f.query.Pin, f.query.Prefer, f.query.Refusals = original.query.Pin, original.query.Prefer, slices.Clone(original.query.Refusals)
	f.request.Threads, f.report, f.inserted = original.request.Threads, original.report, original.inserted
	f.convertedFrom = original.query.Layout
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

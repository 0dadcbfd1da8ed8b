package opkit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// run takes a bound call all the way, and leaves its outputs in f.out.
func (f *frame) run(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	if f.described {
		return f.invalidf("", "an input is only described; InputMeta serves Infer and Explain")
	}
	if err := f.infer(ctx); err != nil {
		return err
	}
	op := f.call.Op
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%s: %w", op.Name, err)
	}
	if op.View {
		return f.runView()
	}
	if op.InPlace && len(f.into) == 0 {
		f.into = append(f.into, f.in[0])
	}
	if err := f.checkTargets(ctx); err != nil {
		return err
	}
	if op.Random && f.call.Attrs.Int("seed") == 0 {
		f.call.Attrs.Set("seed", attr.Of(f.rt.seeds.next()))
	}
	if err := f.promote(ctx); err != nil {
		return err
	}
	if err := f.dispatch(ctx); err != nil {
		f.discardOutputs()
		return err
	}
	f.labelOutputs()
	return nil
}

// infer runs InferMeta, and completes the query for a kernel.
func (f *frame) infer(ctx context.Context) error {
	f.call.Context = ctx
	if err := f.call.Infer(); err != nil {
		if ended := ctx.Err(); ended != nil && errors.Is(err, ended) {
			return fmt.Errorf("%s: %w", f.call.Op.Name, ended) // the arguments are not to blame
		}
		return err
	}
	if value := f.call.Attrs.Lookup("backend"); value != nil && value.Kind() == attr.KindPlace {
		if err := f.setPreference(meta.AttrAs[attr.Place](f.call.Attrs, "backend")); err != nil {
			return err
		}
	}
	f.query.DType, f.query.Layout, f.query.Extensions = f.call.KeyDType, f.call.KeyLayout, f.call.Extensions()
	if f.query.Convertible = convertible(&f.call); f.call.Runtime {
		f.query.Work = f.call.Work()
	}
	return nil
}

func (f *frame) setPreference(place attr.Place) error {
	switch {
	case place.Device != 0:
		return f.invalidf("backend", "there is no place %v; want cpu or a backend's name, with no device number", place)
	case place.Name == "cpu":
		f.query.Prefer = ""
	case place.Name != "":
		if err := f.table.CheckBackend(place.Name); err != nil {
			return f.call.Op.Blame("backend", err)
		}
		f.query.Prefer = place.Name
	}
	return nil
}

func (f *frame) runView() error {
	if len(f.into) > 0 {
		return f.invalidf("Into", "the output shares its input's memory, so it takes no target")
	}
	if f.report != nil {
		*f.report = f.explainView()
	}
	view, err := f.in[0].view(0, &f.call.Out[0])
	if err == nil {
		f.out = append(f.out, view)
	}
	return err
}

// checkTargets holds the Into tensors, and sees that they can take the outputs.
func (f *frame) checkTargets(ctx context.Context) error {
	if len(f.into) > 0 && len(f.into) != len(f.call.Out) {
		return f.invalidf("Into", "got %d targets for %d outputs", len(f.into), len(f.call.Out))
	}
	for i, dst := range f.into {
		if err := f.hold(dst); err != nil {
			return f.unusable("Into", err)
		}
		want := &f.call.Out[i]
		if dst.meta.DType != want.DType || !want.UnknownRank && !slices.Equal(dst.meta.Dims, want.Dims) {
			return f.invalidf("Into", "the target is %v, but the output is %v", dst.meta, *want)
		}
		if err := f.checkAliases(dst, f.into[:i]); err != nil {
			return err
		}
		if !dst.store.pristine() {
			if err := dst.awaitWritable(ctx); err != nil {
				return fmt.Errorf("%s: Into: %w", f.call.Op.Name, err)
			}
		}
	}
	return nil
}

func (f *frame) checkAliases(dst *Tensor, earlier []*Tensor) error {
	op := f.call.Op
	for i, t := range f.in {
		if !dst.sharesBytes(t) || op.InputAt(i).MetaOnly || op.InPlace && i == 0 && t == dst {
			continue
		}
		if !op.Elementwise || t.offset != dst.offset || len(t.data) != len(dst.data) || !slices.Equal(t.meta.Dims, dst.meta.Dims) {
			return f.invalidf("Into", "the target shares memory with %s; only an elementwise op may overwrite an input, and only one of the same shape", op.InputAt(i).Name)
		}
	}
	if slices.ContainsFunc(earlier, dst.sharesBytes) {
		return f.invalidf("Into", "two targets share memory")
	}
	return nil
}

func (t *Tensor) sharesBytes(other *Tensor) bool {
	return other != nil && t.store == other.store && t.overlaps(other.span())
}

// overwritesInput reports whether a half-finished run would spoil a second one.
func (f *frame) overwritesInput() bool {
	for i, t := range f.in {
		if t != nil && slices.ContainsFunc(f.into, t.sharesBytes) && !f.call.Op.InputAt(i).MetaOnly {
			return true
		}
	}
	return false
}

// prepareOutputs fills f.out, with the targets or with new tensors.
func (f *frame) prepareOutputs() error {
	if len(f.out) == 0 && len(f.into) > 0 {
		f.out = append(f.out, f.into...)
	}
	for i := len(f.out); i < len(f.call.Out); i++ {
		if f.call.Out[i].UnknownRank {
			return f.invalidf("", "InferMeta left the rank of output %d unknown", i)
		}
		t, err := f.rt.newTensor(&f.call.Out[i])
		if err == nil {
			f.out = append(f.out, t)
			err = f.hold(t)
		}
		if err != nil {
			return fmt.Errorf("%s: making the output %v: %w", f.call.Op.Name, f.call.Out[i], err)
		}
	}
	return nil
}

func (f *frame) discardOutputs() {
	for _, t := range f.out {
		if !slices.Contains(f.into, t) {
			t.Release()
		}
	}
}

// labelOutputs gives the outputs what they inherit.
func (f *frame) labelOutputs() {
	for i, t := range f.out {
		if t.markWhole(); !f.hostServed {
			t.relabel(&f.call.Out[i], f.query.Prefer)
		}
	}
}

// relabel writes nothing if nothing differs, which is the usual case.
func (t *Tensor) relabel(like *meta.Tensor, prefer string) {
	if t.meta.Layout != like.Layout || t.meta.LoD != nil || like.LoD != nil || t.prefer != prefer {
		t.meta.Layout, t.meta.LoD, t.prefer = like.Layout, like.LoD, prefer
		t.refingerprint()
	}
}

package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/tensorio"
)

// weights reads a model's tensors as float32. Like a Builder, it keeps its first error.
type weights struct {
	ctx  context.Context
	rt   *opkit.Runtime
	file *tensorio.File
	err  error
}

func (w *weights) has(name string) bool {
	_, err := w.file.Stat(name)
	return err == nil
}

// read returns a tensor whose shape must fit want. After any error it returns nil.
func (w *weights) read(name string, want []int) (t *opkit.Tensor) {
	if w.err == nil {
		t, w.err = w.load(name, want)
	}
	return t
}

func (w *weights) load(name string, want []int) (*opkit.Tensor, error) {
	stored, err := w.file.Load(w.rt, name)
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	fits := func(got, want int) bool { return got == want || want == meta.Unknown }
	if !stored.DType().IsFloat() || !slices.EqualFunc(stored.Shape(), want, fits) {
		return nil, fmt.Errorf("the weight %s is %v; want floats of shape %v", name, stored.Meta(), want)
	}
	return w.rt.Cast(w.ctx, stored, attr.Float32)
}

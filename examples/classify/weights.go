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

// read returns a tensor whose shape must fit want. After any error it returns no values, and want.
func (w *weights) read(name string, want ...int) (values []float32, dims []int) {
	if w.err == nil {
		values, dims, w.err = w.load(name, want)
	}
	if w.err != nil {
		return nil, want
	}
	return values, dims
}

func (w *weights) load(name string, want []int) ([]float32, []int, error) {
	stored, err := w.file.Load(w.rt, name)
	if err != nil {
		return nil, nil, err
	}
	defer stored.Release()
	fits := func(got, want int) bool { return got == want || want == meta.Unknown }
	if !stored.DType().IsFloat() || !slices.EqualFunc(stored.Shape(), want, fits) {
		return nil, nil, fmt.Errorf("the weight %s is %v; want floats of shape %v", name, stored.Meta(), want)
	}
	t, err := w.rt.Cast(w.ctx, stored, attr.Float32)
	if err != nil {
		return nil, nil, err
	}
	defer t.Release()
	values, err := opkit.Values[float32](t)
	return values, t.Shape(), err
}

// Package weights gives a Program its constants from a model's safetensors file.
package weights

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/tensorio"
)

const fileName = "model.safetensors"

// Reader loads weights as float32. Like a Builder, it keeps its first error.
type Reader struct {
	ctx  context.Context
	rt   *opkit.Runtime
	file *tensorio.File
	err  error
}

// Open opens the weights of the model in fsys.
func Open(ctx context.Context, rt *opkit.Runtime, fsys fs.FS) (*Reader, error) {
	file, err := tensorio.OpenFS(fsys, fileName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w (the weights must be in one safetensors file)", err)
	case errors.Is(err, tensorio.ErrInvalid):
		return nil, fmt.Errorf("%w: %w", modelfile.ErrInvalid, err)
	case err != nil:
		return nil, err
	}
	return &Reader{ctx: ctx, rt: rt, file: file}, nil
}

// Close closes the file.
func (r *Reader) Close() { _ = r.file.Close() }

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Has reports whether the file has the named tensor.
func (r *Reader) Has(name string) bool {
	_, err := r.file.Stat(name)
	return err == nil
}

// Load reads a tensor that must have the dims, if any are given. After any error it returns nil.
func (r *Reader) Load(name string, dims ...int) (t *opkit.Tensor) {
	if r.err == nil {
		t, r.err = r.load(name, dims)
	}
	return t
}

// Shape returns the dims of a tensor that must have the given rank. After any error they are zeros.
func (r *Reader) Shape(name string, rank int) []int {
	info, err := r.file.Stat(name)
	if r.err == nil && (err != nil || len(info.Shape) != rank) {
		r.err = modelfile.Invalidf(fileName, "it has no tensor %s of rank %d", name, rank)
	}
	if r.err != nil {
		return make([]int, rank)
	}
	return info.Shape
}

// Values is Load into a slice.
func (r *Reader) Values(name string, dims ...int) (values []float32) {
	t := r.Load(name, dims...)
	defer t.Release()
	r.Edit(t, func(lent []float32) { values = slices.Clone(lent) })
	return values
}

// Edit lends the elements of a loaded tensor to change, unless there has been an error.
func (r *Reader) Edit(t *opkit.Tensor, change func([]float32)) {
	if r.err == nil {
		r.err = opkit.View(t, change)
	}
}

// Constant is Load for a weight that goes into b as it is.
func (r *Reader) Constant(b *opkit.Builder, name string, dims ...int) opkit.Value {
	t := r.Load(name, dims...)
	defer t.Release()
	return b.Constant(t)
}

// Build is b.Build, but a weight that could not be loaded is the error, rather
// than the op that then lacked it.
func (r *Reader) Build(b *opkit.Builder, output opkit.Value) (*opkit.Program, error) {
	program, err := b.Build(r.ctx, output)
	if r.err != nil {
		program.Close()
		return nil, r.err
	}
	return program, err
}

func (r *Reader) load(name string, dims []int) (*opkit.Tensor, error) {
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	switch info, err := r.file.Stat(name); {
	case errors.Is(err, tensorio.ErrNotFound):
		return nil, modelfile.Invalidf(fileName, "it has no tensor %s", name)
	case err != nil:
		return nil, err
	case !info.DType.IsFloat():
		return nil, modelfile.Unsupportedf(fileName, "%s is %v; want floating-point weights", name, info.DType)
	case dims != nil && !slices.Equal(info.Shape, dims):
		return nil, modelfile.Invalidf(fileName, "%s has the shape %v, but the model needs %v", name, info.Shape, dims)
	}
	t, err := r.file.Load(r.rt, name)
	if err != nil || t.DType() == attr.Float32 {
		return t, err
	}
	defer t.Release()
	return r.rt.Cast(r.ctx, t, attr.Float32)
}

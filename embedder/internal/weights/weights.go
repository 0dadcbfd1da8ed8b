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

// DefaultFile is where a model, or one of its modules, keeps its weights.
const DefaultFile = "model.safetensors"

// Reader loads weights as float32. Like a Builder, it keeps its first error.
type Reader struct {
	ctx  context.Context
	rt   *opkit.Runtime
	file *tensorio.File
	name string
	err  error
}

// Open opens a safetensors file.
func Open(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, name string) (*Reader, error) {
	file, err := tensorio.OpenFS(fsys, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w (the weights must be in one safetensors file)", err)
	case errors.Is(err, tensorio.ErrInvalid):
		return nil, fmt.Errorf("%w: %w", modelfile.ErrInvalid, err)
	case err != nil:
		return nil, err
	}
	return &Reader{ctx: ctx, rt: rt, file: file, name: name}, nil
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
		r.err = modelfile.Invalidf(r.name, "it has no tensor %s of rank %d", name, rank)
	}
	if r.err != nil {
		return make([]int, rank)
	}
	return info.Shape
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
		return nil, modelfile.Invalidf(r.name, "it has no tensor %s", name)
	case err != nil:
		return nil, err
	case !info.DType.IsFloat():
		return nil, modelfile.Unsupportedf(r.name, "%s is %v; want floating-point weights", name, info.DType)
	case dims != nil && !slices.Equal(info.Shape, dims):
		return nil, modelfile.Invalidf(r.name, "%s has the shape %v, but the model needs %v", name, info.Shape, dims)
	}
	t, err := r.file.Load(r.rt, name)
	if err != nil || t.DType() == attr.Float32 {
		return t, err
	}
	defer t.Release()
	return r.rt.Cast(r.ctx, t, attr.Float32)
}

package opkit

import (
	"context"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/build"
	"github.com/opkit/opkit/internal/exec/operand"
	"github.com/opkit/opkit/internal/format/goslice"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/meta"
)

// Scope runs each op immediately, as a Runtime does, but owns their results and keeps the first error, so that
// calls can be nested. After an error its methods do nothing, and return nil tensors and zero values.
// A Scope and its inner scopes are for one goroutine at a time.
//
//	s := rt.NewScope(ctx)
//	defer s.Close()
//	y := s.Sqrt(s.Add(s.Multiply(x, x), 1))
//	return s.Keep(y), s.Err()
type Scope struct {
	rt     *Runtime
	ctx    context.Context
	outer  *Scope
	inner  map[*Scope]struct{} // those that are open
	owned  tensor.Group
	err    error // only the outermost scope's is used
	closed bool
}

// Operand is a *Tensor, or a Go number or bool. A number takes the dtype of the tensor beside it, and it is an
// error if it does not fit, as 0.5 does not fit int32. Numbers that meet no tensor are int64 or float32.
type Operand any

// NewScope starts a Scope whose calls run under ctx.
func (rt *Runtime) NewScope(ctx context.Context) *Scope {
	return &Scope{rt: rt, ctx: ctx, err: rt.checkUse(ctx)}
}

// NewScope starts an inner scope, as for the turns of a loop. It shares the error of s, and closes with s at the latest.
func (s *Scope) NewScope() *Scope {
	inner := &Scope{rt: s.rt, ctx: s.ctx, outer: s, closed: s.closed}
	if s.inner == nil {
		s.inner = map[*Scope]struct{}{}
	}
	s.inner[inner] = struct{}{}
	return inner
}

// Close releases the tensors that s owns, and returns Err. Closing again does no more.
func (s *Scope) Close() error {
	for inner := range s.inner {
		_ = inner.Close() // the error is shared
	}
	if s.outer != nil {
		delete(s.outer.inner, s)
	}
	s.closed = true
	s.ReleaseExcept()
	return s.Err()
}

// ReleaseExcept releases the tensors that s owns, but for those given, and leaves s open.
// At the end of each turn of a loop, give it the tensors that the next turn needs.
func (s *Scope) ReleaseExcept(kept ...*Tensor) { s.owned.ReleaseExcept(convert(kept, (*Tensor).inner)) }

// Keep has t outlive s, and returns it. It passes to the enclosing scope, or to the caller if there is none.
// A tensor that s does not own keeps its owner. After an error, Keep keeps nothing and returns nil.
func (s *Scope) Keep(t *Tensor) *Tensor {
	if !s.usable() {
		return nil
	}
	if s.owned.Remove(t.inner()) && s.outer != nil {
		s.outer.owned.Add(t.inner())
	}
	return t
}

// Own takes over the results of any function that makes a tensor, as in s.Own(tensorio.Load(rt, path)).
func (s *Scope) Own(t *Tensor, err error) *Tensor {
	if s.Fail(err); !s.usable() {
		t.Release()
		return nil
	}
	if t != nil {
		s.owned.Add(t.inner())
	}
	return t
}

// Err returns the first error, which starts with the file and line of the call that met it.
func (s *Scope) Err() error { return s.outermost().err }

// Fail makes err the scope's error, unless it is nil or the scope has one.
func (s *Scope) Fail(err error) {
	if err != nil && s.Err() == nil {
		s.outermost().err = fmt.Errorf("%s: %w", callerOutside(), err)
	}
}

// Tensor copies a number, a slice, or nested slices such as a [][]float64, into a new tensor. The dtype
// follows the Go type, with int as int64. If dims are given, they replace the shape of the slices.
func (s *Scope) Tensor(values any, dims ...int) *Tensor {
	m, fill, err := goslice.Read(values, dims)
	if s.Fail(err); !s.usable() {
		return nil
	}
	return s.Own(s.rt.NewTensor(m, fill))
}

// Weight is [Builder.Weight] for eager code. The scope does not own the tensor.
func (s *Scope) Weight(weights map[string]*Tensor, name string, dims ...int) *Tensor {
	t, err := operand.Weight(weights, name, dims)
	if s.Fail(err); !s.usable() {
		return nil
	}
	return t
}

// Dim returns the length of an axis of t. A negative axis counts from the end.
func (s *Scope) Dim(t *Tensor, axis int) int {
	if s.Fail(t.inner().Alive()); !s.usable() {
		return 0
	}
	dims := t.meta().Dims
	if axis < -len(dims) || axis >= len(dims) {
		s.Fail(meta.Invalidf("", "%v has no axis %d", *t.meta(), axis))
		return 0
	}
	return dims[(axis+len(dims))%len(dims)]
}

// Read is [Values] within a scope.
func Read[T attr.Element](s *Scope, t *Tensor) []T {
	if !s.usable() {
		return nil
	}
	values, err := Values[T](t)
	s.Fail(err)
	return values
}

// Item returns the only element of t, which may have any dtype, as a T. It is an error if it does not fit.
func Item[T attr.Element](s *Scope, t *Tensor) (value T) {
	if s.Fail(t.inner().Alive()); !s.usable() {
		return value
	}
	element, err := attr.ScalarFromTensor(t)
	if err == nil {
		value, err = attr.ScalarAs[T](element)
	}
	s.Fail(err)
	return value
}

// Run is [Runtime.Run] within a scope.
func (s *Scope) Run(op string, args ...Arg) []*Tensor { return s.runMany(op, true, nil, nil, args) }

// RunProgram is [Program.Run] within a scope. After an error it returns a nil for each output.
func (s *Scope) RunProgram(p *Program, args ...Arg) []*Tensor {
	if s.usable() {
		outputs, err := p.Run(s.ctx, args...)
		if s.Fail(err); err == nil {
			s.ownNew(nil, args, outputs...)
			return outputs
		}
	}
	return make([]*Tensor, max(len(p.Outputs()), 1))
}

func (s *Scope) runOne(op string, in []*Tensor, params, args []Arg) *Tensor {
	if !s.usable() {
		return nil
	}
	t, err := s.rt.runOne(s.ctx, op, in, params, args)
	if s.Fail(err); err == nil {
		s.ownNew(in, args, t)
	}
	return t
}

// runMany returns, even after an error, as many tensors as the caller may index.
func (s *Scope) runMany(op string, byName bool, in []*Tensor, params, args []Arg) (outputs []*Tensor) {
	if s.usable() {
		_, err := s.rt.call(s.ctx, op, byName, in, params, args, &outputs)
		if s.Fail(err); err == nil {
			s.ownNew(in, args, outputs...)
			return outputs
		}
	}
	b := s.rt.NewBuilder() // one that has failed only counts the outputs
	b.Fail(s.Err())
	return make([]*Tensor, len(b.add(s.ctx, build.Call{Op: op, ByName: byName}, slices.Concat(params, args))))
}

// runOperands is runOne for an op whose inputs may be numbers.
//
//nolint:unparam // opgen passes params once such an op has a required attribute
func (s *Scope) runOperands(op string, operands []Operand, params, args []Arg) *Tensor {
	if !s.usable() {
		return nil
	}
	in, given := make([]*Tensor, len(operands)), make([]operand.Input, len(operands))
	for i, o := range operands {
		t, isTensor := o.(*Tensor)
		if in[i] = t; t != nil {
			given[i].Tensor = t.meta()
		} else if !isTensor && o != nil {
			given[i].Number = o
		}
	}
	for i := range given {
		if given[i].Number == nil {
			continue
		}
		m, data, err := operand.Fit(standard.Ops()[op], given, i)
		if err == nil {
			in[i], err = s.rt.NewTensor(m, func(own []byte) error { copy(own, data); return nil })
			defer in[i].Release()
		}
		s.Fail(err)
	}
	return s.runOne(op, in, params, args)
}

// ownNew leaves out the outputs that are the caller's own: targets, and inputs that were changed in place.
func (s *Scope) ownNew(in []*Tensor, args []Arg, outputs ...*Tensor) {
	for _, t := range outputs {
		given := func(arg Arg) bool { other, _ := arg.value.(*Tensor); return other == t }
		if !slices.Contains(in, t) && !slices.ContainsFunc(args, given) {
			s.owned.Add(t.inner())
		}
	}
}

func (s *Scope) usable() bool {
	if s.closed {
		s.Fail(errScopeClosed)
	} else if s.rt == nil {
		s.Fail(errNoScope)
	}
	return s.Err() == nil
}

func (s *Scope) outermost() *Scope {
	for s.outer != nil {
		s = s.outer
	}
	return s
}

// callerOutside returns the file and line from which this package was called.
func callerOutside() string {
	prefix := reflect.TypeFor[Scope]().PkgPath() + "."
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, prefix) {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}

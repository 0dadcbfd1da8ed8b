package opkit

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/build"
	"github.com/opkit/opkit/internal/exec/operand"
	"github.com/opkit/opkit/internal/exec/run"
	"github.com/opkit/opkit/meta"
)

// Builder writes a Program: the same ops as a Runtime's, on symbolic values. It
// keeps the first error for Build, so nothing needs checking on the way. It is
// not safe for concurrent use.
type Builder build.Builder

func (b *Builder) inner() *build.Builder { return (*build.Builder)(b).Started() }

// Value stands for a tensor in a Builder. The zero Value is an absent input.
type Value build.Value

func innerValues(values []Value) []build.Value {
	return convert(values, func(v Value) build.Value { return build.Value(v) })
}

func outerValues(values []build.Value) []Value {
	return convert(values, func(v build.Value) Value { return Value(v) })
}

// Meta describes the value, as far as that is known before a run. Where not even
// the rank is, the dtype may be Undefined too.
func (v Value) Meta() meta.Tensor { return build.Value(v).Meta() }

// Known returns the elements of a value that needs no run: one of up to 4096 elements
// that exact ops compute from constants and from dims that are known.
func (v Value) Known() (attr.Literal, bool) { return build.Value(v).Known() }

// Port describes an input or an output of a Program.
type Port struct {
	Name string
	Meta meta.Tensor // a dim is meta.Unknown if it may differ from run to run
	// DimNames, unless empty, has a name or "" for each dim, such as "batch". They are only for people.
	DimNames []string
}

// NewBuilder starts a Program.
func (rt *Runtime) NewBuilder() *Builder {
	if _, err := rt.table(); err != nil {
		return (*Builder)(build.New(nil, err))
	}
	return (*Builder)(build.New(rt.host, nil))
}

// Input declares a tensor that each run is given by name. A dim of
// meta.Unknown may differ from run to run.
func (b *Builder) Input(name string, dtype attr.DataType, dims ...int) Value {
	return b.InputMeta(name, meta.Tensor{DType: dtype, Dims: dims})
}

// InputMeta is Input for a tensor with a layout other than NCHW, or of unknown rank.
func (b *Builder) InputMeta(name string, m meta.Tensor) Value {
	return b.InputPort(Port{Name: name, Meta: m})
}

// InputPort is InputMeta with names for the dims.
func (b *Builder) InputPort(p Port) Value { return Value(b.inner().Input(build.Port(p))) }

// OutputPort names an output: give its result to Build. Where the dtype or dims of v
// are not known, [Program.Outputs] lists those of p. They are not checked.
func (b *Builder) OutputPort(p Port, v Value) Value {
	return Value(b.inner().Output(build.Port(p), build.Value(v)))
}

// Constant makes t, such as a weight, part of the Program, without copying it.
// From Build until the Program is closed, t cannot be written, and the Program
// keeps its memory even if it is released. That does not hold for one that the
// Program turns out not to need. A nil t gives the zero Value, which leaves an
// optional input out; so take a tensor from a map with [Builder.Weight].
func (b *Builder) Constant(t *Tensor) Value { return Value(b.inner().Constant(t.inner())) }

// Weight is Constant for the tensor with a name, as in what tensorio.LoadAll returns. If there is none, Build fails
// with ErrNotFound and the nearest names. If dims are given, the tensor must have them; meta.Unknown fits any dim.
func (b *Builder) Weight(weights map[string]*Tensor, name string, dims ...int) Value {
	t, err := operand.Weight(weights, name, dims)
	if err != nil {
		return Value(b.inner().Fail(err))
	}
	return b.Constant(t)
}

// Number makes a Go number or bool an operand, as in b.Multiply(x, b.Number(0.5)). It serves
// where a Scope takes an [Operand], and at each use takes the dtype of the Value beside it.
func (b *Builder) Number(number any) Value { return Value(b.inner().Number(number)) }

// Literal makes a constant of a copy of l.
func (b *Builder) Literal(l attr.Literal) Value { return Value(b.inner().Literal(l)) }

// Call adds an op by name. The inputs follow the op's definition, and args are
// attributes. One that is given as a tensor is read now, not at each run. The
// context limits the wait for a plugin that defines the op.
func (b *Builder) Call(ctx context.Context, op string, inputs []Value, args ...Arg) []Value {
	return b.add(ctx, build.Call{Op: op, ByName: true, In: innerValues(inputs)}, args)
}

// call serves the typed methods. The host infers their ops itself, so nothing waits.
func (b *Builder) call(op string, inputs []Value, params, args []Arg) []Value {
	return b.add(context.Background(), build.Call{Op: op, In: innerValues(inputs)}, slices.Concat(params, args))
}

func (b *Builder) add(ctx context.Context, call build.Call, args []Arg) []Value {
	for _, arg := range args {
		from, isValue := arg.value.(Value)
		switch {
		case isValue && arg.kind == argInput:
			call.Named = append(call.Named, build.Input{Name: arg.name, Value: build.Value(from)})
		case isValue && from == Value{}:
			call.Err = &meta.ArgError{Op: call.Op, Arg: arg.name, Err: errors.New("it is the zero Value")}
		case isValue:
			call.Attrs = append(call.Attrs, build.Attr{Name: arg.name, From: build.Value(from)})
		case arg.kind == argAttr || arg.kind == argAttrs || arg.kind == argOption:
			attrs, err := arg.appendAttrs(call.Op, nil)
			if err != nil {
				call.Err = &meta.ArgError{Op: call.Op, Arg: arg.name, Err: err}
			}
			for _, a := range attrs {
				call.Attrs = append(call.Attrs, build.Attr{Name: a.Name, Fixed: a.Value})
			}
		case arg.kind != argNothing:
			call.Err = meta.Invalidf("", "%s: an op in a Program takes only attributes and InputValue; give other options to Run", call.Op)
		}
	}
	return outerValues(b.inner().Add(ctx, call))
}

// Label names the ops that are added from now on, in errors and in a Plan.
func (b *Builder) Label(label string) { b.inner().Label(label) }

// Fail makes err the Builder's error, unless it has one. Within Defer, it fails the run.
func (b *Builder) Fail(err error) { b.inner().Fail(err) }

// Try calls write, and returns the first error that it meets instead of keeping it for Build. The
// outputs of an op that failed cannot be used. If the Builder had failed before, Try returns that error.
func (b *Builder) Try(write func()) error {
	if write == nil {
		return errNilFunction
	}
	return b.inner().Try(write)
}

// Build returns the Program that computes outputs, or the first error that the
// Builder met. The Builder cannot be used again.
func (b *Builder) Build(ctx context.Context, outputs ...Value) (*Program, error) {
	built, err := b.inner().Finish(ctx, innerValues(outputs))
	if err != nil {
		return nil, err
	}
	p := &Program{built}
	runtime.AddCleanup(p, (*run.Program).Close, built.Program)
	return p, nil
}

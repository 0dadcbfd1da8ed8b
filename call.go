package opkit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/exec/run"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Arg is an input, an attribute or an option of one call.
type Arg struct {
	_     [0]func() // == would panic on lists
	kind  argKind
	name  string
	value any
}

type argKind uint8

const (
	argNothing argKind = iota
	argInput
	argAttr
	argAttrs
	argOption // an attribute from a typed function, such as KeepDim
	argInto
	argPin
	argThreads
	argReport
)

// Input gives a tensor by name. For a list input, repeat the name.
func Input(name string, t *Tensor) Arg { return Arg{kind: argInput, name: name, value: t} }

// InputMeta stands in for a tensor in Infer, Explain and Program.Plan. For Infer,
// a dim may be meta.Unknown.
func InputMeta(name string, m meta.Tensor) Arg { return Arg{kind: argInput, name: name, value: &m} }

// InputValue is Input for a Builder. It gives an optional input that a typed method has no parameter for.
func InputValue(name string, v Value) Arg { return Arg{kind: argInput, name: name, value: v} }

// Attr gives an attribute: anything that attr.FromAny takes and that converts to
// the declared kind, such as 2, 0.5, []int{2, 3}, attr.Float16, "NHWC", or a
// *Tensor for a Scalar or an IntArray. In a Builder, any attribute of numbers
// can also be a Value, and is then read at each run. The common attributes also have
// typed options, such as [Axis] and [KeepDim], which the compiler checks.
func Attr(name string, value any) Arg { return Arg{kind: argAttr, name: name, value: value} }

// oneOrList gives a single number as such, since some ops take no list.
func oneOrList(numbers []int) any {
	if len(numbers) == 1 {
		return numbers[0]
	}
	return slices.Clone(numbers)
}

// Attrs gives several attributes.
func Attrs(m attr.Map) Arg { return Arg{kind: argAttrs, value: m} }

// Into has the call write to dst, which must have the output's dtype and dims,
// instead of a new tensor. Repeat it for an op with several outputs. dst may
// share memory with an input only if the op is elementwise and they are the
// same elements. If the call fails midway, reading dst is an error until it is
// rewritten.
func Into(dst *Tensor) Arg { return Arg{kind: argInto, value: dst} }

// Pin has the named backend run the kernel, or the call fail. An empty name pins nothing.
func Pin(backend string) Arg { return Arg{kind: argPin, name: backend} }

// Threads limits the call to n threads of the budget.
func Threads(n int) Arg { return Arg{kind: argThreads, value: n} }

// Report has the call say in e which backend ran it, and why.
func Report(e *Explanation) Arg { return Arg{kind: argReport, value: e} }

// Run calls an op by name, and returns its outputs.
func (rt *Runtime) Run(ctx context.Context, op string, args ...Arg) (outputs []*Tensor, err error) {
	_, err = rt.call(ctx, op, true, nil, nil, args, &outputs)
	return outputs, err
}

// Infer runs InferMeta alone, as while a graph is being built: inputs may come
// from InputMeta, with unknown dims, and sizes held in tensors are unknown. For an
// op that a plugin defines, it asks that plugin.
func (rt *Runtime) Infer(ctx context.Context, op string, args ...Arg) ([]meta.Tensor, error) {
	if !rt.opened() {
		return nil, errNotOpened
	}
	r := rt.host.Begin()
	defer r.End()
	if err := bind(r, op, args); err != nil {
		return nil, err
	}
	return r.Infer(ctx, op)
}

// Explanation says which backend takes a call, and why.
type Explanation struct {
	// Backend is "host" for an op, such as reshape, that needs no kernel.
	Backend    string               `json:"backend"`
	Reason     string               `json:"reason"`
	Key        registry.Key         `json:"key"`        // of the call; the kernel's layout may differ
	Work       int                  `json:"work"`       // the call's size, as compared with a kernel's minimum
	Inserted   []string             `json:"inserted"`   // the casts and conversions around the kernel
	Candidates []registry.Candidate `json:"candidates"` // best first
}

// Explain says where Run would send a call, without running it. Inputs may come
// from InputMeta. If no kernel fits, the *registry.NotFoundError has the reasons.
func (rt *Runtime) Explain(ctx context.Context, op string, args ...Arg) (Explanation, error) {
	if !rt.opened() {
		return Explanation{}, errNotOpened
	}
	r := rt.host.Begin()
	defer r.End()
	if err := bind(r, op, args); err != nil {
		return Explanation{}, err
	}
	why, err := r.Explain(ctx, op)
	return Explanation(why), err
}

// runOne and runMany serve the typed methods, which always reach the standard op.
func (rt *Runtime) runOne(ctx context.Context, op string, in []*Tensor, params, args []Arg) (*Tensor, error) {
	return rt.call(ctx, op, false, in, params, args, nil)
}

func (rt *Runtime) runMany(ctx context.Context, op string, in []*Tensor, params, args []Arg) (outputs []*Tensor, err error) {
	_, err = rt.call(ctx, op, false, in, params, args, &outputs)
	return outputs, err
}

// call runs an op and returns its first output. Unless all is nil, it gets every output.
func (rt *Runtime) call(ctx context.Context, op string, byName bool, in []*Tensor, params, args []Arg, all *[]*Tensor) (first *Tensor, err error) {
	if !rt.opened() {
		return nil, errNotOpened
	}
	r := rt.host.Begin()
	for _, t := range in {
		r.In = append(r.In, t.inner())
	}
	if params != nil {
		err = bind(r, op, params)
	}
	if err == nil {
		err = bind(r, op, args)
	}
	var outputs []*tensor.Tensor
	if err == nil {
		outputs, err = r.Call(ctx, op, byName)
	}
	if len(outputs) > 0 {
		if first = (*Tensor)(outputs[0]); all != nil {
			*all = outer(outputs)
		}
	}
	r.End()
	return first, err
}

// bind hands the arguments of an op, or of a Program if op is empty, to its run.
func bind(r *run.Run, op string, args []Arg) error {
	for i := range args {
		switch arg := &args[i]; arg.kind {
		case argInput:
			t, _ := arg.value.(*Tensor)
			described, _ := arg.value.(*meta.Tensor)
			r.In, r.Named = append(r.In, t.inner()), append(r.Named, run.Named{Name: arg.name, Meta: described})
		case argAttr, argAttrs, argOption:
			var err error
			if r.Attrs, err = arg.appendAttrs(op, r.Attrs); err != nil {
				return &meta.ArgError{Op: op, Arg: arg.name, Err: err}
			}
		case argInto:
			r.Into = append(r.Into, arg.value.(*Tensor).inner())
		case argPin:
			r.Pin = arg.name
		case argThreads:
			if r.Threads = arg.value.(int); r.Threads < 0 {
				return &meta.ArgError{Op: op, Err: fmt.Errorf("%d threads; want at least 1, or 0 for the whole budget", r.Threads)}
			}
		case argReport:
			r.Explanation = (*resolve.Explanation)(arg.value.(*Explanation))
		}
	}
	return nil
}

func (arg *Arg) appendAttrs(op string, attrs meta.Attrs) (meta.Attrs, error) {
	if name := arg.name; arg.kind != argAttrs {
		if arg.kind == argOption {
			name = spelling(op, name)
		}
		value, err := attr.FromAny(arg.value)
		return append(attrs, meta.NamedAttr{Name: name, Value: value}), err
	}
	values := arg.value.(attr.Map)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		attrs = append(attrs, meta.NamedAttr{Name: name, Value: values[name]})
	}
	return attrs, nil
}

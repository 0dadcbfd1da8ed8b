package opkit

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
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
	argInto
	argPin
	argThreads
	argReport
	argConverted // its value is the frame of the call that this one is converted from
)

// Input gives a tensor by name. For a list input, repeat the name.
func Input(name string, t *Tensor) Arg { return Arg{kind: argInput, name: name, value: t} }

// InputMeta stands in for a tensor in Infer, Explain and Program.Plan. For Infer,
// a dim may be meta.Unknown.
func InputMeta(name string, m meta.Tensor) Arg { return Arg{kind: argInput, name: name, value: &m} }

// Attr gives an attribute: anything that attr.FromAny takes and that converts to
// the declared kind, such as 2, 0.5, []int{2, 3}, attr.Float16, "NHWC", or a
// *Tensor for a Scalar or an IntArray.
func Attr(name string, value any) Arg { return Arg{kind: argAttr, name: name, value: value} }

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

// Package kernelapi is what a backend implements. Package serve turns a Backend
// into a plugin program, and a host can also link one in.
//
// The host refuses whatever it can before a kernel runs, so kernels get checked
// arguments and outputs of the right size. A kernel must write every output
// element, change no input, and keep no state that cannot be rebuilt: if its
// process dies or freezes, the call is repeated on another backend. A call whose
// kernel returns an error or panics is not repeated.
package kernelapi

import (
	"context"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Backend is a set of kernels. A Description is the simplest one.
type Backend interface {
	// Describe must work on any CPU of the architecture: it is called before the
	// host has checked Features.
	Describe() Description
}

// Starter is a Backend with something to set up. Start is called once, after
// the host has found the backend eligible and before any kernel runs. A Backend
// that is an io.Closer is closed after its last call.
type Starter interface {
	Start(ctx context.Context) error
}

// Bundle is a Backend that stands for several. A host that links it in takes
// those in its place. Anything else, such as Serve, takes the Bundle itself.
type Bundle interface {
	Backends() []Backend
}

// The priorities of the bundled backends, and one that beats them. That of
// avx512 is a little above PriorityVector.
const (
	PriorityBuiltin = 0
	PriorityGeneric = 10
	PriorityVector  = 100
	PriorityCustom  = 200
)

// Description says what a backend is and does.
type Description struct {
	Name     string // lower-case letters, digits, '_', '-' and '.'
	Version  string // for people
	Priority int    // the highest eligible backend wins
	// Features are those that the CPU must have, such as "avx2", "fma" and "neon".
	Features []string
	Kernels  []Kernel
	Ops      []CustomOp // ops that the backend adds to the host
}

// Describe returns d.
func (d Description) Describe() Description { return d }

// Kernel runs one op for one dtype and layout.
type Kernel struct {
	Op     string
	DType  attr.DataType
	Layout attr.Layout // the zero value takes every layout

	// Run computes the call's outputs. It may be called concurrently.
	Run func(*Call) error
	// BatchOnly says that the backend, which must be a Compiler, serves the op only within a Batch.
	// Such a kernel has no Run or Pack, and single calls go to other backends.
	BatchOnly bool
	// Accept, if set, declines a call by returning the reason, and the host tries
	// the next kernel. It may look at dims and attributes, but not at Data.
	Accept func(*Call) error
	// Pack, if set, is called while a Program is built, to make with Packed the forms that Run will ask for. Only
	// constants have Data, and the dims of the other tensors may be stand-ins. Run cannot count on it: a backend
	// that is loaded or restarted later is not asked.
	Pack func(*Call) error
	// MinWork is the smallest call, as measured by meta.Call.Work, that repays
	// crossing into the backend's process. Smaller ones run in the host.
	MinWork int
	// Extensions names the later forms of a standard op that the kernel handles, as the op reference
	// lists them. It gets no call that uses another.
	Extensions []string

	// Features are those that the CPU must have beyond the backend's, such as "avx512vnni". A backend may have
	// several kernels for one op, dtype and layout if they differ here or in Precision. Of those that can run,
	// the one that needs the most features is tried first.
	Features []string
	// Precision, if it is attr.BFloat16, says that the kernel may round its inputs to that type. Only a host that
	// allows this chooses it, and then before the backend's other kernels. It suits float32 and bfloat16 kernels
	// of products and convolutions, fused ones included. Beyond the op's bound, an element may be off by 2⁻⁶ of the
	// sum of the sizes of its terms, before any formula. Subnormal numbers may count as zero, and inputs beyond
	// bfloat16's range as infinite.
	Precision attr.DataType
}

// CustomOp is an op that a backend or a host program defines. If a later release
// gives its name to a standard op, calls by name still reach this one. A name
// with a dot, such as "acme.blur", is never taken.
type CustomOp struct {
	meta.Op
	Cases []Case // what the conformance kit checks its kernels against
}

// Case is a call with its expected outputs.
type Case struct {
	Name  string
	In    []Tensor
	Attrs attr.Map
	Want  []Tensor
	// Each element may differ from the wanted one by AbsTolerance + RelTolerance*|want|.
	AbsTolerance, RelTolerance float64
}

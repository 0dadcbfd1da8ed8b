// Package kernelapi is what a backend implements. A backend is a set of kernels,
// each of which computes one op for one dtype. A host, which is a program that
// uses opkit, can link a Backend in. Or package serve can turn it into a plugin,
// a separate program that hosts load while they run.
//
// The host checks each call before a kernel runs, so a kernel gets valid arguments
// and outputs of the right size. A kernel must write every output element, change
// no input, and keep no state that cannot be rebuilt: if its process dies or
// freezes, the call is retried on another backend. A call whose kernel returns an
// error or panics is not retried.
//
// docs/writing-a-backend.md is a tutorial.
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

// Starter is a Backend with something to set up. Start is called once, after the
// host has checked that the CPU has the backend's Features, and before any kernel
// runs. To clean up, implement io.Closer: Close is called after the last kernel.
type Starter interface {
	Start(ctx context.Context) error
}

// Bundle is a Backend that stands for several. A host that links a Bundle in links
// each of its Backends instead. Everything else, such as serve.Serve, treats the
// Bundle as an ordinary Backend.
type Bundle interface {
	Backends() []Backend
}

// The priorities of the bundled backends. The avx512 backend is a little above
// PriorityVector, and PriorityCustom is above them all.
const (
	PriorityBuiltin = 0
	PriorityGeneric = 10
	PriorityVector  = 100
	PriorityCustom  = 200
)

// Description says what a backend is and does.
type Description struct {
	Name     string // lower-case letters, digits, '_', '-' and '.'
	Version  string // shown in listings and logs
	Priority int    // of the backends that can take a call, the highest gets it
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
	// Pack, if set, is called while a Program is built. It should call Packed as Run will, so that the first run
	// finds the packed weights ready. Only constants have Data, and the dims of the other tensors may be placeholders.
	// Run must work without it: Pack is not called on a backend that is loaded or restarted after the Program was built.
	Pack func(*Call) error
	// MinWork is the size of the smallest call that is worth sending to the backend's process. The host
	// runs smaller calls itself. The unit is that of meta.Call.Work, which for most ops counts elements.
	MinWork int
	// Extensions names the extensions of a standard op that the kernel handles. An extension is a form that the op
	// gained after its release, such as a new optional input, and the op reference lists them. A call that uses
	// any other extension goes to another kernel.
	Extensions []string

	// Features are those that the CPU must have beyond the backend's, such as "avx512vnni". A backend may have
	// several kernels for one op, dtype and layout if they differ here or in Precision. Of those that can run,
	// the one that needs the most features is tried first.
	Features []string
	// Precision, if it is attr.BFloat16, says that the kernel may round its inputs to that type. It is for float32
	// and bfloat16 kernels of matrix products and convolutions, including fused ones. Only a host that allows reduced
	// precision chooses such a kernel, and then prefers it to the backend's others.
	//
	// An output element's error may exceed the op's bound by 2⁻⁶ times the sum of the absolute values of the products
	// that make it up. In a fused op, this applies before the formula. Subnormal numbers may be treated as zero, and
	// inputs beyond bfloat16's range as infinite.
	Precision attr.DataType
}

// CustomOp is an op that a backend or a host program defines. If a later release
// gives the same name to a standard op, calls by name still reach this one. No
// standard op will ever have a dot in its name, so "acme.blur" cannot clash.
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

package opkit

import (
	"fmt"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/run"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Errors to test for with errors.Is.
var (
	// ErrInvalid is a bad shape, dtype or attribute. See also meta.ArgError.
	ErrInvalid = attr.ErrInvalid
	// ErrNotFound is an unknown op, backend or weight, or a call with no kernel. See also
	// registry.NotFoundError.
	ErrNotFound = registry.ErrNotFound
	// ErrClosed is any use of a Runtime, or of its tensors, after Close.
	ErrClosed = tensor.ErrClosed
	// ErrReleased is any use of a tensor after Release.
	ErrReleased = tensor.ErrReleased
	// ErrDamaged is the reading of a tensor that a failed call left half written.
	ErrDamaged = tensor.ErrDamaged
)

var (
	errNilFunction = fmt.Errorf("%w: the function is nil", ErrInvalid)
	errNotOpened   = fmt.Errorf("%w: the runtime is nil or zero; want one from Open", ErrInvalid)
	errNoScope     = meta.Invalidf("", "the Scope is zero; want one from NewScope")
	errScopeClosed = meta.Invalidf("", "the Scope is closed")
	errNotBuilt    = meta.Invalidf("", "the Program is nil or zero; want one from Build")
)

// BudgetError says that a tensor does not fit the memory budget.
//
//	type BudgetError struct {
//		Size, InUse, Budget int // in bytes
//	}
//
//	func (e *BudgetError) Error() string
type BudgetError = arena.BudgetError

// KernelError says that a kernel found fault with its data, such as an index out
// of range, or panicked. The call is not repeated elsewhere.
//
//	type KernelError struct {
//		Op, Backend string
//		Panicked    bool
//		Stack       string // of the panic
//		Err         error
//	}
//
//	func (e *KernelError) Error() string
//	func (e *KernelError) Unwrap() error
type KernelError = run.KernelError

// BackendLostError says that a backend died or froze during a call that could
// not be repeated: it was pinned, overwrites what it reads, or has no other kernel.
//
//	type BackendLostError struct {
//		Op, Backend string
//		Err         error // with the exit status and the end of the plugin's standard error
//	}
//
//	func (e *BackendLostError) Error() string
//	func (e *BackendLostError) Unwrap() error
type BackendLostError = run.BackendLostError

// RefusedError says why a backend was not loaded. Any earlier version is still serving.
type RefusedError struct{ Path, Reason, Remedy string }

func (e *RefusedError) Error() string {
	reason, output, _ := strings.Cut(e.Reason, "; its last output:")
	text := fmt.Sprintf("refused %s: %s (%s)", e.Path, reason, e.Remedy)
	if output != "" {
		text += "; its last output:" + output
	}
	return text
}

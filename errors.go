package opkit

import (
	"errors"
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/registry"
)

// Errors to test for with errors.Is.
var (
	// ErrInvalid is a bad shape, dtype or attribute. See also meta.ArgError.
	ErrInvalid = attr.ErrInvalid
	// ErrNotFound is an unknown op or backend, or a call with no kernel. See also
	// registry.NotFoundError.
	ErrNotFound = registry.ErrNotFound
	// ErrClosed is any use of a Runtime, or of its tensors, after Close.
	ErrClosed = errors.New("the runtime is closed")
	// ErrReleased is any use of a tensor after Release.
	ErrReleased = errors.New("the tensor has been released")
	// ErrDamaged is the reading of a tensor that a failed call left half written.
	ErrDamaged = errors.New("the tensor was left half written")
)

var (
	errNilContext  = fmt.Errorf("%w: the context is nil", ErrInvalid)
	errNilFunction = fmt.Errorf("%w: the function is nil", ErrInvalid)
	errNotOpened   = fmt.Errorf("%w: the runtime is nil or zero; want one from Open", ErrInvalid)
	errOpening     = fmt.Errorf("%w: the runtime is still opening; a Service cannot use ops while it starts", ErrInvalid)
)

// BudgetError says that a tensor does not fit the memory budget. Sizes are in bytes.
type BudgetError struct{ Size, InUse, Budget int }

func (e *BudgetError) Error() string { return (*arena.BudgetError)(e).Error() }

// KernelError says that a kernel found fault with its data, such as an index
// out of range, or panicked. The call is not repeated elsewhere.
type KernelError struct {
	Op, Backend string
	Panicked    bool
	Stack       string // of the panic
	Err         error
}

func (e *KernelError) Error() string { return fmt.Sprintf("%s on %s: %v", e.Op, e.Backend, e.Err) }

func (e *KernelError) Unwrap() error { return e.Err }

// BackendLostError says that a backend died or froze during a call that could
// not be repeated: it was pinned, overwrites what it reads, or has no other kernel.
type BackendLostError struct {
	Op, Backend string
	Err         error // with the exit status and the end of the plugin's standard error

	whyFinal string
}

const cannotRepeat = "the call overwrites what it reads, so it cannot be repeated"

func (e *BackendLostError) Error() string {
	return fmt.Sprintf("%s: lost backend %s, and %s: %v", e.Op, e.Backend, e.whyFinal, e.Err)
}

func (e *BackendLostError) Unwrap() error { return e.Err }

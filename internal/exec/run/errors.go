package run

import "fmt"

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

func (e *BackendLostError) Error() string {
	return fmt.Sprintf("%s: lost backend %s, and %s: %v", e.Op, e.Backend, e.whyFinal, e.Err)
}

func (e *BackendLostError) Unwrap() error { return e.Err }

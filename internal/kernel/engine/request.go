package engine

import (
	"context"
	"time"

	"github.com/opkit/opkit/kernelapi"
)

// Runner runs a backend's kernels, here or in another process. It is safe for concurrent use.
type Runner interface {
	// Run does the steps in order, and stops at the first that fails. It returns
	// nil, a *DeclinedError, *KernelError, *LostError or *AbandonedError, or the
	// error of ctx. Unless the error is an *AbandonedError, nothing writes to
	// the outputs afterwards. The Request may be reused in any case.
	Run(ctx context.Context, request *Request) error
	// Forget drops the packed forms of constants that no call will use again.
	Forget(constants []uint64)
}

// Request is one crossing into a backend.
type Request struct {
	Steps   []Step
	Threads int // 0 means the whole budget
	Work    int // the host's estimate, for all the steps
	// Probe only asks whether the kernels accept the calls, which need no Data.
	Probe bool
	// Pack has the kernels pack their constants, which alone have Data, and run nothing.
	Pack    bool
	Profile bool // fill in each step's Elapsed
	// Guard runs each step on copies that touch no-access pages, and reports a
	// stray access as a *KernelError.
	Guard bool

	env env // here, so that a run allocates nothing
}

// Step is one call of a kernel.
type Step struct {
	Kernel  int            // its index in Description.Kernels
	Call    kernelapi.Call // each Data is a slice of the arena
	Elapsed time.Duration
	// Temporary has a bit for each of the first 64 outputs that only later steps of this Request read.
	Temporary uint64
}

// DeclinedError says that a kernel's Accept refused its call. No step has run.
type DeclinedError struct {
	Step   int
	Reason string
}

func (e *DeclinedError) Error() string { return "declined: " + e.Reason }

// KernelError says that a kernel returned an error or panicked.
type KernelError struct {
	Step     int
	Message  string
	Panicked bool
	Stack    string
	Err      error // what the kernel returned, if it ran in this process
}

func (e *KernelError) Error() string {
	if e.Panicked {
		return "the kernel panicked: " + e.Message
	}
	return e.Message
}

func (e *KernelError) Unwrap() error { return e.Err }

// LostError says that the backend's process is dead.
type LostError struct {
	Started bool   // it may have written to the outputs
	Backend string // set by an op's Infer, whose caller has chosen none
	Cause   error
}

func (e *LostError) Error() string {
	if e.Cause == nil {
		return "the backend was lost"
	}
	return "the backend was lost: " + e.Cause.Error()
}

func (e *LostError) Unwrap() error { return e.Cause }

// AbandonedError says that the caller's context ended while the backend had the
// call. It may use the call's memory until Done is closed, which happens when
// it answers or is dead: after a grace period it is killed.
type AbandonedError struct {
	Cause error // the context's
	Done  <-chan struct{}
}

func (e *AbandonedError) Error() string { return e.Cause.Error() }

func (e *AbandonedError) Unwrap() error { return e.Cause }

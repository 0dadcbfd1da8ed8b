package engine

import (
	"context"
	"errors"
	"time"

	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/kernelapi"
)

// Runner runs a backend's kernels, here or in another process. It is safe for concurrent use.
type Runner interface {
	// Run does the steps in order, and stops at the first that fails. It returns
	// nil, a *DeclinedError, *KernelError, *LostError or *AbandonedError, ErrClosed,
	// or the error of ctx. Unless the error is an *AbandonedError, nothing writes to
	// the outputs afterwards. The Request may be reused in any case.
	Run(ctx context.Context, request *Request) error
	// Forget drops what is kept of constants, without waiting for the backend. A run may
	// still be using them only if they have been reported in a Holding.
	Forget(constants []uint64)
}

// Request is one crossing into a backend.
type Request struct {
	Steps []Step
	// Batch, unless nil, offers the steps as a whole. With Pack they are only compiled, and all that is Fixed has Data.
	// A profile then gives the first step the time of them all.
	Batch   *Batch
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
	// Metered has the backend keep at most Room more bytes of what it makes from
	// constants. The run takes from Room and adds to Holdings, however it ends.
	Metered  bool
	Room     int
	Holdings []Holding

	env env // here, so that a run allocates nothing
}

// IsLong reports whether r takes its turn at a workers.Gate.
func (r *Request) IsLong() bool { return r.Work > workers.ShortWork && !r.Probe }

// A Holding is all that a backend keeps of one constant, as far as it tells.
type Holding struct {
	Constant uint64
	Size     int  // in bytes, with what earlier runs made
	Refused  bool // the new part, which Size includes, was dropped for lack of room
}

// Step is one call of a kernel.
type Step struct {
	Kernel  int            // its index in Description.Kernels
	Call    kernelapi.Call // each Data is a slice of the arena
	Elapsed time.Duration
	// Temporary has a bit for each of the first 64 outputs that only later steps of this Request read.
	Temporary uint64
}

// ErrClosed is what an Engine's Run returns after Close.
var ErrClosed = errors.New("the backend is closed")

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
	// Holdings, unless nil, gives the rest of the Request's, once Done is closed.
	Holdings func() []Holding
}

func (e *AbandonedError) Error() string { return e.Cause.Error() }

func (e *AbandonedError) Unwrap() error { return e.Cause }

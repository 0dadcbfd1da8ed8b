package conform

import (
	"fmt"

	"github.com/opkit/opkit/internal/check/cases"
)

// Fault names a kind of failure.
type Fault string

// The faults.
const (
	WrongValue   Fault = "wrong value"
	WrongNaN     Fault = "wrong NaN handling"
	WrongInPlace Fault = "wrong in place"
	WrongShape   Fault = "wrong shape"
	Unwritten    Fault = "output left unwritten"
	ChangedInput Fault = "changed input"
	OutOfBounds  Fault = "out of bounds"
	Threads      Fault = "depends on threads"
	Unrepeatable Fault = "not repeatable"
	KernelError  Fault = "unexpected error"
	MissingError Fault = "missing error"
	Panic        Fault = "panic"
	Crash        Fault = "crash"
	Hang         Fault = "hang"
	BadCase      Fault = "bad case"
)

// Failure is a fault, with the run that showed it.
type Failure struct {
	Fault Fault
	Case  *cases.Case
	How   string // the case was run, such as "3 threads, in place"; empty if it never was
	Err   error
}

func (f *Failure) Error() string {
	return fmt.Sprintf("%s: %s %s (%s): %v", f.Fault, f.Case.Op.Name, f.Case.Text, f.How, f.Err)
}

func (f *Failure) Unwrap() error { return f.Err }

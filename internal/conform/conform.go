// Package conform checks one case on one backend: it runs the case in several
// ways, and names what went wrong. The conformance kit and the tests of the
// bundled backends share it.
package conform

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/opkit/opkit/internal/cases"
	"github.com/opkit/opkit/internal/compare"
	"github.com/opkit/opkit/internal/guard"
	"github.com/opkit/opkit/kernelapi"
)

// Target runs cases on the backend under test.
type Target interface {
	// Run returns the call's tensors as the kernel left them, valid until the next Run.
	Run(c *cases.Case, v Variant) (*kernelapi.Call, error)
}

// ErrDeclined is matched when the kernel does not accept a case.
var ErrDeclined = errors.New("the kernel declines the call")

// Fault names a kind of failure.
type Fault string

// The faults.
const (
	WrongValue   Fault = "wrong value"
	WrongNaN     Fault = "wrong NaN handling"
	WrongInPlace Fault = "wrong in place"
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
	Fault   Fault
	Variant Variant
	Err     error
}

func (f *Failure) Error() string { return fmt.Sprintf("%s (%v): %v", f.Fault, f.Variant, f.Err) }

func (f *Failure) Unwrap() error { return f.Err }

// None is the Overwrites of a run whose outputs have memory of their own.
const None = -1

// Variant is one way to run a case.
type Variant struct {
	Threads    int
	Placement  guard.Placement
	Poison     byte // what the outputs hold at first
	Overwrites int  // the input whose memory is the first output's, or None
	Constant   bool // the inputs are a Program's constants
}

func (v Variant) String() string {
	text := "1 thread"
	if v.Threads != 1 {
		text = fmt.Sprint(v.Threads, " threads")
	}
	if v.Placement == guard.Misaligned {
		text += ", misaligned"
	}
	if v.Overwrites != None {
		text += ", in place"
	}
	if v.Constant {
		text += ", constant inputs"
	}
	return text
}

// variants lists the runs of a case. The first is the plainest.
func variants(c *cases.Case) []Variant {
	all := []Variant{
		{Threads: 1, Placement: guard.AtEnd, Poison: 0xa5, Overwrites: None},
		{Threads: 3, Placement: guard.AtStart, Poison: 0x5a, Overwrites: None},
		{Threads: 8, Placement: guard.Misaligned, Poison: 0xff, Overwrites: None, Constant: !c.Op.InPlace},
	}
	if c.Op.InPlace {
		for i := range all {
			all[i].Overwrites = 0
		}
		return all
	}
	for i, t := range c.In {
		if c.Op.Elementwise && len(t.Data) > 0 && !c.Op.InputAt(i).MetaOnly && t.DType == c.Out[0].DType && slices.Equal(t.Dims, c.Out[0].Dims) {
			all = append(all, Variant{Threads: 2, Placement: guard.AtEnd, Overwrites: i})
		}
	}
	return all
}

// Check runs a filled case in every variant. It returns a *Failure, an error
// that matches ErrDeclined, or nil. It calls expect only for a case that runs.
func Check(target Target, c *cases.Case, expect func() (*compare.Expected, error)) error {
	k := checker{target: target, c: c, expect: expect}
	for _, v := range variants(c) {
		fault, err := k.run(v)
		if errors.Is(err, ErrDeclined) {
			return err
		}
		if err != nil {
			return &Failure{Fault: fault, Variant: v, Err: err}
		}
	}
	return nil
}

type checker struct {
	target Target
	c      *cases.Case
	expect func() (*compare.Expected, error)
	first  []kernelapi.Tensor // the outputs of the first variant, found right
}

func (k *checker) run(v Variant) (Fault, error) {
	call, err := k.target.Run(k.c, v)
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Fault, failure.Err
	}
	if _, ok := errors.AsType[*guard.Error](err); ok {
		return OutOfBounds, err
	}
	switch {
	case errors.Is(err, ErrDeclined), err != nil && !k.c.Fails:
		return KernelError, err
	case err != nil:
		return "", nil
	case k.c.Fails:
		return MissingError, errors.New("the kernel returned no error for data that the op refuses")
	}
	for i, t := range call.In {
		if i != v.Overwrites && t.Data != nil {
			if err := compare.Bits(k.c.Op.InputAt(i).Name, k.c.In[i], t); err != nil {
				return ChangedInput, err
			}
		}
	}
	if k.first == nil {
		return k.checkFirst(call.Out, v)
	}
	if err := k.sameAsFirst(call.Out); err != nil {
		return k.blameVariant(v, err), err
	}
	return "", nil
}

func (k *checker) checkFirst(out []kernelapi.Tensor, v Variant) (Fault, error) {
	expected, err := k.expect()
	if err != nil {
		return BadCase, fmt.Errorf("no expected outputs: %w", err)
	}
	if err := expected.Check(out); err != nil {
		return blameValues(v, err), err
	}
	k.first = slices.Clone(out)
	for i := range out {
		k.first[i].Data = slices.Clone(out[i].Data)
	}
	return "", nil
}

func (k *checker) sameAsFirst(out []kernelapi.Tensor) (err error) {
	for i := 0; i < len(out) && err == nil; i++ {
		err = compare.Bits(compare.OutputName(k.c.Op, i), k.first[i], out[i])
	}
	return err
}

// blameVariant finds out why v gave other outputs than the first variant did.
func (k *checker) blameVariant(v Variant, err error) Fault {
	if blameValues(v, err) == Unwritten {
		return Unwritten
	}
	if v.Overwrites != None && !k.c.Op.InPlace {
		return WrongInPlace
	}
	v.Threads = 1
	if call, err := k.target.Run(k.c, v); err == nil && k.sameAsFirst(call.Out) == nil {
		return Threads
	}
	return Unrepeatable
}

func blameValues(v Variant, err error) Fault {
	d, ok := errors.AsType[*compare.Difference](err)
	if !ok {
		return WrongValue
	}
	unwritten, nan := v.Overwrites == None, true
	for _, m := range d.First {
		actual := m.Actual.AppendBytes(nil)
		unwritten = unwritten && bytes.Count(actual, []byte{v.Poison}) == len(actual)
		nan = nan && isNaN(m.Expected.Complex()) != isNaN(m.Actual.Complex())
	}
	switch {
	case unwritten:
		return Unwritten
	case nan:
		return WrongNaN
	}
	return WrongValue
}

func isNaN(v complex128) bool { return v != v } //nolint:gocritic,staticcheck // true if either part is NaN

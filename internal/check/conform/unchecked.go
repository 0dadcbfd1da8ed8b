package conform

import (
	"errors"

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// undefined is the Skipped of a kernel for an op that has no definition, which may be misspelt.
func undefined(op string) string {
	reason := NoCases + ": neither opkit nor the backend defines this op"
	if _, err := registry.New(meta.Ops(), nil).Lookup(op); err != nil {
		reason += " (" + err.Error() + ")"
	}
	return reason
}

func (o *Outcome) leaveUnchecked(why error) {
	o.Unchecked++
	o.WhyUnchecked = why.Error()
}

// drewBadValues reports whether a recorded call failed only because the reference refuses its values too.
func (s *session) drewBadValues(err error, expect func(*cases.Case) (*compare.Expected, error)) bool {
	failure, failed := errors.AsType[*Failure](err)
	if !failed || !s.c.Recorded || failure.Fault != KernelError && failure.Fault != BadCase {
		return false
	}
	_, err = expect(s.c)
	return err != nil
}

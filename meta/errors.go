package meta

import (
	"fmt"

	"github.com/opkit/opkit/attr"
)

// ArgError says that an op cannot take an argument. It matches attr.ErrInvalid.
type ArgError struct {
	Op  string
	Arg string // the input or attribute at fault, if there is just one
	Err error
}

// Invalidf returns an ArgError about arg. Say what came, and what would do.
// The op's name is filled in on the way out.
func Invalidf(arg, format string, args ...any) error {
	return &ArgError{Arg: arg, Err: fmt.Errorf(format, args...)}
}

func (e *ArgError) Error() string {
	text := e.Err.Error()
	if e.Arg != "" {
		text = e.Arg + ": " + text
	}
	if e.Op != "" {
		text = e.Op + ": " + text
	}
	return text
}

func (e *ArgError) Unwrap() error { return e.Err }

// Is matches attr.ErrInvalid.
func (e *ArgError) Is(target error) bool { return target == attr.ErrInvalid }

// Blame returns err as an ArgError of op, about arg unless it names another.
func (op *Op) Blame(arg string, err error) error {
	if known, ok := err.(*ArgError); ok { //nolint:errorlint // a wrapped one keeps its wrapping
		if known.Arg != "" {
			arg = known.Arg
		}
		err = known.Err
	}
	return &ArgError{Op: op.Name, Arg: arg, Err: err}
}

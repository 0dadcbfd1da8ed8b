// Package importer has what the loaders of all model formats share: their descriptions and their errors.
package importer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
)

// Description says what a model holds, and whether it can run.
type Description struct {
	Producer string
	// Opsets gives the version of each domain. That of the ONNX standard is "", and a Paddle program has "pir".
	Opsets map[string]int
	// Inputs and Outputs are as the file declares them.
	Inputs, Outputs []opkit.Port
	// Ops includes those of subgraphs and functions, sorted by domain and type.
	Ops []Op
	// Unsupported is empty if loading would succeed.
	Unsupported []Unsupported
}

// Op counts a model's nodes of one op. A node in a function counts once.
type Op struct {
	Domain  string `json:"domain"`
	Type    string `json:"type"`
	Version int    `json:"version"` // of the domain's opset; 0 in a Paddle program
	Nodes   int    `json:"nodes"`
}

// UnsupportedError lists all that keeps a model from running.
type UnsupportedError struct {
	Model       string // the file's name
	Unsupported []Unsupported
}

func (e *UnsupportedError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v: %s:", modelfile.ErrUnsupported, printable.Line(e.Model, modelfile.PathLimit))
	for _, u := range e.Unsupported {
		text.WriteString("\n  " + u.String())
	}
	return text.String()
}

// Is matches ErrUnsupported.
func (e *UnsupportedError) Is(target error) bool { return target == modelfile.ErrUnsupported }

// Unsupported is one reason why some nodes of one op cannot run. For a part of
// the graph that is not a node, Type is "input", "output" or "initializer", and Version is 0.
type Unsupported struct {
	Op
	// Node is the name of one of the nodes, or of its first output if it has none.
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

// String gives one printable line.
func (u Unsupported) String() string {
	op, which := u.Type, modelfile.Quote(u.Node)
	if u.Domain != "" {
		op = u.Domain + ":" + op
	}
	switch {
	case u.Version > 0 && u.Nodes > 1:
		which = fmt.Sprintf("(opset %d), %d nodes such as %s", u.Version, u.Nodes, which)
	case u.Version > 0:
		which = fmt.Sprintf("(opset %d), 1 node, %s", u.Version, which)
	case u.Nodes > 1:
		which += fmt.Sprintf(" and %d more", u.Nodes-1)
	}
	return printable.Line(op, modelfile.NameLimit) + " " + which + ": " + printable.Line(u.Reason, modelfile.PathLimit)
}

// ErrNilFS is the error for a model in no file system.
var ErrNilFS error = &modelfile.ReadError{Err: fmt.Errorf("%w: the file system is nil", opkit.ErrInvalid)}

// CheckRuntime refuses what no model can be loaded with.
func CheckRuntime(ctx context.Context, rt *opkit.Runtime) error {
	if ctx == nil || rt == nil {
		return fmt.Errorf("%w: the context or the runtime is nil", opkit.ErrInvalid)
	}
	_, err := rt.Op("add") // fails if it is closed
	return err
}

// Blame names a model's file in err, and calls it invalid unless the fault lies elsewhere.
func Blame(file string, err error) error {
	name := printable.Line(file, modelfile.PathLimit)
	_, unreadable := errors.AsType[*modelfile.ReadError](err)
	_, overBudget := errors.AsType[*opkit.BudgetError](err)
	_, lost := errors.AsType[*opkit.BackendLostError](err)
	if unreadable || overBudget || lost || errors.Is(err, opkit.ErrClosed) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("load %s: %w", name, err)
	}
	return modelfile.Invalidf(name, "%w", err)
}

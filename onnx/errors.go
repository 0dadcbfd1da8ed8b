package onnx

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/onnx/internal/lower"
	"github.com/opkit/opkit/onnx/internal/model"
)

// Errors to test for with errors.Is. A missing file matches fs.ErrNotExist.
var (
	// ErrInvalid is a file that is damaged, breaks the standard, or passes a limit.
	ErrInvalid = modelfile.ErrInvalid
	// ErrUnsupported is an *UnsupportedError.
	ErrUnsupported = modelfile.ErrUnsupported
)

// UnsupportedError lists all that keeps a model from running.
type UnsupportedError struct {
	Model       string // the file's name
	Unsupported []Unsupported
}

func (e *UnsupportedError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v: %s:", ErrUnsupported, printable.Line(e.Model, pathLimit))
	for _, u := range e.Unsupported {
		text.WriteString("\n  " + u.String())
	}
	return text.String()
}

// Is matches ErrUnsupported.
func (e *UnsupportedError) Is(target error) bool { return target == ErrUnsupported }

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
	which := model.Quote(u.Node)
	switch {
	case u.Version > 0 && u.Nodes > 1:
		which = fmt.Sprintf("(opset %d), %d nodes such as %s", u.Version, u.Nodes, which)
	case u.Version > 0:
		which = fmt.Sprintf("(opset %d), 1 node, %s", u.Version, which)
	case u.Nodes > 1:
		which += fmt.Sprintf(" and %d more", u.Nodes-1)
	}
	return printable.Line(lower.Key(u.Domain, u.Type), nameLimit) + " " + which + ": " + printable.Line(u.Reason, pathLimit)
}

const (
	nameLimit = 200
	pathLimit = 4096
)

func unsupported(result *lower.Result) []Unsupported {
	list := make([]Unsupported, len(result.Refusals))
	for i, r := range result.Refusals {
		list[i] = Unsupported{Op: opOf(r.Use), Node: r.Node, Reason: r.Reason}
	}
	return list
}

// blame names the model, and calls it invalid unless the fault lies elsewhere.
func (s source) blame(err error) error {
	name := printable.Line(s.name, pathLimit)
	_, unreadable := errors.AsType[*model.ReadError](err)
	_, overBudget := errors.AsType[*opkit.BudgetError](err)
	_, lost := errors.AsType[*opkit.BackendLostError](err)
	if unreadable || overBudget || lost || errors.Is(err, opkit.ErrClosed) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("load %s: %w", name, err)
	}
	return modelfile.Invalidf(name, "%w", err)
}

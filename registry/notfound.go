package registry

import (
	"errors"
	"fmt"
	"strings"

	"github.com/opkit/opkit/internal/format/nearest"
)

// ErrNotFound is matched by every *NotFoundError.
var ErrNotFound = errors.New("not found")

// NotFoundError says that there is no such op or backend, or no kernel for a
// call, and what there is instead.
type NotFoundError struct {
	Key        Key         // as much of it as was asked for
	Candidates []Candidate // for a missing kernel: why each backend was passed over

	message string
}

func (e *NotFoundError) Error() string { return e.message }

// Is matches ErrNotFound.
func (e *NotFoundError) Is(target error) bool { return target == ErrNotFound }

func (t *Table) unknownOp(name string) error {
	message := fmt.Sprintf("there is no op %q", name)
	if best := t.nearestOp(strings.ToLower(name)); best != "" {
		message += "; the nearest is " + best
	}
	return &NotFoundError{Key: Key{Op: name}, message: message}
}

func (t *Table) unknownBackend(name string) *NotFoundError {
	names := make([]string, len(t.backends))
	for i, b := range t.backends {
		names[i] = b.Name
	}
	message := fmt.Sprintf("there is no backend %q; the backends are %s", name, strings.Join(names, ", "))
	return &NotFoundError{Key: Key{Backend: name}, message: message}
}

func (e *Entry) noKernel(q *Query) error {
	key := Key{Op: e.Op.Name, DType: q.DType, Layout: q.Layout, Backend: q.Pin}
	if q.Pin != "" && e.table.backend(q.Pin) == nil {
		err := e.table.unknownBackend(q.Pin)
		err.Key, err.message = key, e.Op.Name+": "+err.message
		return err
	}
	err := &NotFoundError{Key: key, Candidates: e.Explain(q, Choice{})}
	var reasons, others []string
	for i, c := range err.Candidates {
		if q.Pin == "" || q.Pin == c.Backend {
			reasons = append(reasons, c.Backend+": "+c.Reason)
		} else if k, o := e.closest(&Query{DType: q.DType, Layout: q.Layout, Changed: q.Changed, Extensions: q.Extensions, InBatch: q.InBatch}, e.table.backends[i]); k != nil && o == fits {
			others = append(others, c.Backend)
		}
	}
	if len(others) > 0 {
		reasons = append(reasons, "without the pin, it could run on "+strings.Join(others, " or "))
	}
	err.message = fmt.Sprintf("no kernel for %v: %s", key, strings.Join(reasons, "; "))
	return err
}

func (t *Table) nearestOp(name string) (best string) {
	const longest = 64
	name = name[:min(len(name), longest)]
	least := longest
	for _, op := range t.Ops() {
		distance := nearest.Distance(name, op.Name)
		if len(name) >= 3 && (strings.HasPrefix(op.Name, name) || strings.HasPrefix(name, op.Name)) {
			distance = min(distance, 1)
		}
		if distance < least {
			best, least = op.Name, distance
		}
	}
	return best
}

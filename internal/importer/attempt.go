package importer

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/meta"
)

type stop struct{ err error }

// Stop ends the lowering that Attempt is running, with the given error.
func Stop(err error) { panic(stop{err}) }

// Attempt runs the lowering of one node, and returns the Builder's error or else that of Stop. A runtime error, such
// as an index out of range, means that the node is malformed; parts says what of it may be, as in "inputs".
func Attempt(b *opkit.Builder, parts string, lower func()) (err error) {
	builderErr := b.Try(func() {
		defer func() {
			switch r := recover().(type) {
			case nil:
			case stop:
				err = r.err
			case runtime.Error:
				err = meta.Invalidf("", "its %s do not fit the op (%w)", parts, r)
			default:
				panic(r)
			}
		}()
		lower()
	})
	return cmp.Or(builderErr, err) // whatever lower did after the Builder failed, it did with a bad Value
}

// Axis counts a negative axis from the end. It stops the lowering if the axis is out of range.
func Axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		Stop(meta.Invalidf("", "axis %d is out of range for rank %d", axis, rank))
	}
	return (axis + rank) % rank
}

// InNode names a node in err, unless the Builder has.
func InNode(label string, err error) error {
	if strings.HasPrefix(err.Error(), label) {
		return err
	}
	return fmt.Errorf("%s: %w", label, err)
}

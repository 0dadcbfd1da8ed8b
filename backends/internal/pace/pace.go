// Package pace lets serial work notice that its call was cancelled. Parallel does
// so only between pieces, and one piece may be a whole row, window or sum of any length.
package pace

import (
	"iter"
	"slices"

	"github.com/opkit/opkit/kernelapi"
)

// Stride is the number of simple steps between two checks.
const Stride = 32 << 10

// Check unwinds the kernel, as Parallel does, if the call is cancelled. It may be
// called from inside a piece. A nil call is never cancelled.
func Check(c *kernelapi.Call) {
	if c != nil && c.Env != nil {
		c.Env.Parallel(1, 1, func(int, int) {})
	}
}

// A Meter counts the steps of one thread.
type Meter struct {
	Call  *kernelapi.Call
	steps int
}

// Count adds some steps, and calls Check once they make a Stride.
func (m *Meter) Count(steps int) {
	if m.steps += steps; m.steps >= Stride {
		m.steps = 0
		Check(m.Call)
	}
}

// Spans cuts [0, n) into ranges of a Stride, in order, and calls Check between them.
func Spans(c *kernelapi.Call, n int) iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		for lo := 0; yield(lo, min(lo+Stride, n)) && lo+Stride < n; lo += Stride {
			Check(c)
		}
	}
}

// Chunks is Spans for the parts of a slice.
func Chunks[T any](c *kernelapi.Call, x []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for ; len(x) > Stride; x = x[Stride:] {
			if !yield(x[:Stride]) {
				return
			}
			Check(c)
		}
		yield(x)
	}
}

// SortFunc is slices.SortFunc, with each comparison as a step.
func SortFunc[T any](m *Meter, x []T, compare func(a, b T) int) {
	if len(x) <= Stride {
		slices.SortFunc(x, compare)
		m.Count(len(x))
		return
	}
	slices.SortFunc(x, func(a, b T) int {
		m.Count(1)
		return compare(a, b)
	})
}

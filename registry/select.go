package registry

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// Query describes a call to Select.
type Query struct {
	DType  attr.DataType
	Layout attr.Layout
	Work   int
	Bytes  int // in the tensors that a kernel reads and writes
	// Changed has a bit for each attribute that is not at its default.
	Changed uint64
	// Extensions has a bit for each of the op's extensions that the call uses.
	Extensions uint64
	// Pin names the only backend allowed; Prefer, one to try first.
	Pin, Prefer string
	// Convertible says that the tensors may be converted between NCHW and NHWC.
	Convertible bool
	InProgram   bool
	// InBatch says that the call is a step which its backend can compile with those around it.
	InBatch  bool
	Refusals []Refusal
}

// Refusal rules out kernels that have already turned this call down, or failed it.
type Refusal struct {
	Backend string
	Kernel  *Kernel // nil for all of the backend's
	// BatchOnly limits the refusal to BatchOnly kernels, for a backend that has declined the batch.
	BatchOnly bool
	Reason    string
}

// Choice is the kernel that won.
type Choice struct {
	Kernel *Kernel
	// Convert says that the tensors must first be converted to the kernel's layout.
	Convert bool
	// Fallback says that a better backend could not take the call, for a reason
	// other than its size.
	Fallback bool
	// FallbackReason is empty unless Fallback is set.
	FallbackReason FallbackReason

	// passed is the kernel that would have won, had crossing into its process paid.
	passed *Kernel
}

// Select chooses the kernel for a call, or returns a *NotFoundError.
func (e *Entry) Select(q *Query) (Choice, error) {
	var choice Choice
	if choice.Kernel = e.best(q, q.Layout, false); choice.Kernel == nil && q.Convertible {
		choice.Kernel, choice.Convert = e.best(q, otherLayout(q.Layout), false), true
	}
	k := choice.Kernel
	if k == nil {
		return Choice{}, e.noKernel(q)
	}
	if q.Pin != "" {
		return choice, nil
	}
	choice.FallbackReason = e.table.whyFallback(q, k.owner)
	choice.Fallback = choice.FallbackReason != ""
	if !k.owner.Linked {
		if linked := e.best(q, q.Layout, true); linked != nil && staysInHost(q, k, linked) {
			choice.Kernel, choice.passed = linked, k
		}
	}
	return choice, nil
}

func staysInHost(q *Query, k, linked *Kernel) bool {
	if q.InProgram {
		return k.owner.Priority <= kernelapi.PriorityGeneric
	}
	return q.Work < k.minWork(q, linked)
}

// vectorMargin is how much more work it takes to repay a crossing if the host has a vector
// kernel too: a MinWork is measured against plain Go, and with the plugin awake.
const vectorMargin = 64

// minWork is the smallest call that is better sent to k than run on a linked kernel.
func (k *Kernel) minWork(q *Query, linked *Kernel) int {
	least := k.MinWork
	if linked.owner.Priority >= kernelapi.PriorityVector && k.owner.Priority < kernelapi.PriorityCustom && k.Backend != q.Prefer {
		least = min(least, math.MaxInt/vectorMargin) * vectorMargin
	}
	if least > 0 && k.owner.WorkFor != nil {
		return max(least, k.owner.WorkFor(q.Bytes))
	}
	return least
}

// best returns the first kernel that fits, the preferred backend's before any other.
func (e *Entry) best(q *Query, layout attr.Layout, linkedOnly bool) (first *Kernel) {
	for _, k := range e.candidates(q.DType) {
		switch {
		case linkedOnly && !k.owner.Linked || k.obstacle(q, layout) != fits:
		case q.Prefer == "" || k.Backend == q.Prefer:
			return k
		case first == nil:
			first = k
		}
	}
	return first
}

func (e *Entry) candidates(dtype attr.DataType) []*Kernel {
	if int(dtype) >= len(e.kernels) {
		return nil
	}
	return e.kernels[dtype]
}

// An obstacle keeps a kernel from a call. The later ones are met by kernels
// that came closer.
type obstacle uint8

const (
	unavailable obstacle = iota
	notPinned
	wrongLayout
	unknownAttr
	lacksExtension
	outsideBatch
	refused
	fits
)

func (k *Kernel) obstacle(q *Query, layout attr.Layout) obstacle {
	switch {
	case k.owner.Unavailable != "" || k.Unavailable != "":
		return unavailable
	case q.Pin != "" && q.Pin != k.Backend:
		return notPinned
	case k.Layout != attr.AnyLayout && k.Layout != layout:
		return wrongLayout
	case k.unknown&q.Changed != 0:
		return unknownAttr
	case k.lacks&q.Extensions != 0:
		return lacksExtension
	case k.BatchOnly && !q.InBatch:
		return outsideBatch
	case len(q.Refusals) > 0 && q.refusal(k) != nil:
		return refused
	}
	return fits
}

func (q *Query) refusal(k *Kernel) *Refusal {
	for i := range q.Refusals {
		if r := &q.Refusals[i]; r.Backend == k.Backend && (r.Kernel == nil || r.Kernel.is(k)) && (k.BatchOnly || !r.BatchOnly) {
			return r
		}
	}
	return nil
}

// is reports whether two kernels, perhaps of different Tables, are the same one.
func (k *Kernel) is(other *Kernel) bool {
	return k.Key == other.Key && k.Precision == other.Precision && slices.Equal(k.Features, other.Features)
}

func otherLayout(l attr.Layout) attr.Layout {
	if l == attr.NCHW {
		return attr.NHWC
	}
	return attr.NCHW
}

package registry

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Candidate says why a backend won or lost a call.
type Candidate struct {
	Backend  string `json:"backend"`
	Priority int    `json:"priority"`
	Chosen   bool   `json:"chosen"`
	Reason   string `json:"reason"`
}

// Explain gives the reasons behind Select, for every backend, best first. If
// Select failed, choice is the zero Choice.
func (e *Entry) Explain(q *Query, choice Choice) []Candidate {
	candidates := make([]Candidate, len(e.table.backends))
	for i, b := range e.table.backends {
		c := Candidate{Backend: b.Name, Priority: b.Priority, Chosen: choice.Kernel != nil && choice.Kernel.owner == b}
		if c.Chosen {
			c.Reason = whyWon(q, choice) + e.whyNoBetterKernel(q, choice.Kernel)
		} else {
			c.Reason = e.whyLost(q, choice, b)
		}
		candidates[i] = c
	}
	return candidates
}

func whyWon(q *Query, choice Choice) string {
	k := choice.Kernel
	var reason string
	switch {
	case q.Pin != "":
		reason = "the call is pinned to it"
	case choice.passed != nil && q.InProgram:
		reason = "no accelerated backend has the kernel, so the Program runs it in the host"
	case choice.passed != nil:
		reason = fmt.Sprintf("the call is too small to repay crossing into %s (work %d, minimum %d)", choice.passed.Backend, q.Work, choice.passed.minWork(q, k))
	case k.Backend == q.Prefer:
		reason = "the tensor prefers it"
	default:
		reason = fmt.Sprintf("it has the highest priority (%d) among the backends that fit", k.owner.Priority)
	}
	if variant := k.variant(); variant != "" {
		reason += ", and its kernel " + variant
	}
	switch {
	case choice.Convert:
		return fmt.Sprintf("%s; no kernel takes %v, so transfer_layout converts to %v and back", reason, q.Layout, k.Layout)
	case k.Layout != attr.AnyLayout:
		return fmt.Sprintf("%s, with a kernel for exactly %v", reason, k.Layout)
	}
	return reason
}

// whyNoBetterKernel says why the winner's backend does not use a kernel that needs more features, or one of reduced
// precision, if it has such a kernel. One whose precision the host does not allow goes unmentioned.
func (e *Entry) whyNoBetterKernel(q *Query, winner *Kernel) string {
	for _, k := range e.candidates(q.DType) {
		if k.Key != winner.Key {
			continue
		}
		if k.Precision == winner.Precision && k.needs > winner.needs && k.Unavailable != "" {
			return fmt.Sprintf("; its kernel that %s cannot serve: %s", k.variant(), k.Unavailable)
		}
		if refusal := q.refusal(k); refusal != nil && k.Unavailable == "" && k.variant() != "" {
			return fmt.Sprintf("; its kernel that %s cannot serve: %s", k.variant(), refusal.Reason)
		}
	}
	return ""
}

// variant says what sets a kernel apart from its backend's plain one, if anything does.
func (k *Kernel) variant() string {
	var traits []string
	if len(k.Features) > 0 {
		traits = append(traits, "uses "+strings.Join(k.Features, ", "))
	}
	if k.Precision != 0 {
		traits = append(traits, fmt.Sprintf("has %v precision", k.Precision))
	}
	return strings.Join(traits, " and ")
}

func (e *Entry) whyLost(q *Query, choice Choice, b *Backend) string {
	switch {
	case b.Unavailable != "":
		return b.Unavailable
	case q.Pin != "" && q.Pin != b.Name:
		return "the call is pinned to " + q.Pin
	}
	k, obstacle := e.closest(q, b)
	switch {
	case k == nil:
		return e.whatItHas(q, b)
	case obstacle == unavailable:
		return "its kernel cannot serve: " + k.Unavailable
	case obstacle == wrongLayout && (!choice.Convert || k.Layout != otherLayout(q.Layout)):
		return fmt.Sprintf("its kernel is for %v, not %v", k.Layout, q.Layout)
	case obstacle == unknownAttr:
		return "its kernel does not know the attribute " + e.Op.Attrs[bits.TrailingZeros64(k.unknown&q.Changed)].Name
	case obstacle == lacksExtension:
		return "its kernel does not handle the extension " + e.Op.Extensions[bits.TrailingZeros64(k.lacks&q.Extensions)].Name
	case obstacle == outsideBatch:
		return "its kernel serves only within a batch of a Program's steps"
	case obstacle == refused:
		return q.refusal(k).Reason
	}
	return whyOutranked(q, choice, k)
}

// closest returns the backend's kernel that comes nearest to taking the call.
func (e *Entry) closest(q *Query, b *Backend) (closest *Kernel, met obstacle) {
	for _, k := range e.candidates(q.DType) {
		if k.owner != b {
			continue
		}
		o := k.obstacle(q, q.Layout)
		if o == wrongLayout && q.Convertible {
			if converted := k.obstacle(q, otherLayout(q.Layout)); converted != fits {
				o = converted
			}
		}
		if closest == nil || o > met {
			closest, met = k, o
		}
	}
	return closest, met
}

func (e *Entry) whatItHas(q *Query, b *Backend) string {
	var dtypes meta.DTypeSet
	for _, key := range e.Keys() {
		if key.Backend == b.Name {
			dtypes |= meta.SetOf(key.DType)
		}
	}
	if dtypes == 0 {
		return "it has no kernel for " + e.Op.Name
	}
	return fmt.Sprintf("it has %s for %v, but not for %v", e.Op.Name, dtypes, q.DType)
}

func whyOutranked(q *Query, choice Choice, k *Kernel) string {
	winner := choice.Kernel
	switch {
	case choice.passed != nil && !k.owner.Linked && q.InProgram:
		return "a Program crosses only into accelerated backends"
	case choice.passed == k:
		return fmt.Sprintf("the call is below its minimum size (work %d, minimum %d)", q.Work, k.minWork(q, winner))
	case choice.passed != nil && !k.owner.Linked:
		winner = choice.passed
	}
	switch {
	case winner.Backend == q.Prefer:
		return "the tensor prefers " + q.Prefer
	case winner.owner.Priority != k.owner.Priority:
		return fmt.Sprintf("its priority (%d) is below that of %s (%d)", k.owner.Priority, winner.Backend, winner.owner.Priority)
	}
	tie := fmt.Sprintf("it ties with %s at priority %d", winner.Backend, k.owner.Priority)
	switch {
	case winner.Precision != k.Precision:
		return tie + ", and does not reduce its precision"
	case winner.needs != k.needs:
		return tie + ", and needs fewer CPU features"
	}
	return tie + ", and comes later by name"
}

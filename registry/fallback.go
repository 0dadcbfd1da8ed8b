package registry

// FallbackReason says why a better backend could not take a call. There are few, so one can label a metric.
type FallbackReason string

// The reasons for a fallback.
const (
	FallbackDown        FallbackReason = "down"        // it is restarting or quarantined, or was lost during the call
	FallbackDeclined    FallbackReason = "declined"    // its kernel turned the call down
	FallbackUnsupported FallbackReason = "unsupported" // it has no kernel for this op, dtype, layout or attribute
)

// whyFallback returns "" if the chosen backend is the preferred one, or else as good as any.
func (t *Table) whyFallback(q *Query, chosen *Backend) FallbackReason {
	wanted := t.wanted(q)
	switch {
	case chosen.Name == q.Prefer:
		return ""
	case len(q.Refusals) > 0:
		return q.Refusals[0].kind()
	case q.Prefer == "" && wanted.Priority <= chosen.Priority:
		return ""
	case wanted == nil || wanted.Unavailable != "":
		return FallbackDown
	}
	return FallbackUnsupported
}

// wanted returns the backend that the query prefers, or else the best one that ought to be serving.
func (t *Table) wanted(q *Query) *Backend {
	for _, b := range t.backends {
		if b.Name == q.Prefer || q.Prefer == "" && (b.Unavailable == "" || b.Down) {
			return b
		}
	}
	return nil
}

func (r *Refusal) kind() FallbackReason {
	if r.Kernel == nil && !r.BatchOnly {
		return FallbackDown
	}
	return FallbackDeclined
}

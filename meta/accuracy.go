package meta

import "fmt"

// Accuracy says in words how far backends may differ on the op.
func (op *Op) Accuracy() string {
	switch {
	case op.Bound == Bound{}:
		return "exact"
	case op.Exact:
		return "exact; other people's backends within " + op.Bound.String()
	}
	return "bounded, within " + op.Bound.String()
}

func (b Bound) String() string {
	factor := fmt.Sprintf("%g", b.Epsilons)
	if b.PerTerm != 0 {
		factor = fmt.Sprintf("(%g + %g·n)", b.Epsilons, b.PerTerm)
	}
	switch b.Of {
	case OfResultOrOne:
		return factor + "·ε of the result's size or 1, whichever is more"
	case OfTerms:
		return factor + "·ε of the sum of the terms' sizes"
	case OfLargestResult:
		return factor + "·ε of the largest result's size or 1, whichever is more"
	}
	return factor + "·ε of the result's size"
}

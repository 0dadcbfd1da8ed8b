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

// Bound is the most that an output element may differ from the true value:
//
//	(Epsilons + PerTerm*terms) * epsilon * magnitude
//
// Here epsilon is the distance from 1 to the next number of the output's dtype,
// and terms is the call's work divided by its number of output elements.
type Bound struct {
	Epsilons, PerTerm float64
	Of                Magnitude
}

// Magnitude says what an error is measured against.
type Magnitude uint8

// The magnitudes. None is taken as less than the dtype's smallest normal number.
const (
	OfResult        Magnitude = iota // the element's own size
	OfResultOrOne                    // that, but at least 1
	OfTerms                          // the element's size if every input element were positive
	OfLargestResult                  // the size of the output's largest element, but at least 1
)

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

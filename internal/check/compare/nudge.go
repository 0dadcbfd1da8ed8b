package compare

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/kernelapi"
)

// Nudge returns a copy of t, which stands for the i-th output, with each element moved up or down by all the
// error that it is allowed. What later ops make of that shows how far their results may be off.
func (e *Expected) Nudge(i int, t kernelapi.Tensor, r *rand.Rand) kernelapi.Tensor {
	if e.allowed[i] == nil || !rounds(t.Tensor) {
		return t
	}
	part, data := cases.Part(t.DType), make([]byte, 0, len(t.Data))
	for at, v := range float64s(t) {
		moved, err := attr.ScalarOf(v + math.Copysign(e.allowed[i](at), r.Float64()-0.5)).To(part)
		if err != nil { // it overflows
			moved = attr.ScalarAt(part, t.Data, at)
		}
		data = moved.AppendBytes(data)
	}
	t.Data = data
	return t
}

// Spread returns the most that an element of any of others differs from that of t. It is infinite if
// some element is not finite, or if whole numbers differ at all.
func Spread(t kernelapi.Tensor, others []kernelapi.Tensor) (spread float64) {
	values := float64s(t)
	for _, other := range others {
		if !rounds(t.Tensor) && !slices.Equal(t.Data, other.Data) {
			return math.Inf(1)
		}
		for at, v := range float64s(other) {
			spread = max(spread, math.Abs(v-values[at]))
		}
	}
	if math.IsNaN(spread) {
		return math.Inf(1)
	}
	return spread
}

// Largest returns the largest size of t's elements.
func Largest(t kernelapi.Tensor) (largest float64) {
	for _, v := range float64s(t) {
		largest = max(largest, math.Abs(v))
	}
	return largest
}

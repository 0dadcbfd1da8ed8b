package simd

// The kernels of convolutions finish their sums in registers. Their argument stages is a set
// of these, which happen in this order.
const (
	AddsBias     = 1 << iota // one for each filter
	Resumes                  // ConvolveF32 starts from what y holds, and not from the bias
	AddsResidual             // which is laid out as y is
	Floors                   // at the term Low
	Caps                     // at High
	Leaks                    // takes the larger of x and Slope·x
	Swishes                  // hardswish
	Rescales                 // Scale·x + Shift, rounded twice
)

// The places of the stages' numbers in the argument terms.
const (
	Low = iota
	High
	Slope
	Scale
	Shift
)

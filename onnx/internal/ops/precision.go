package ops

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
)

// workingFloat is the dtype in which a formula of several steps loses nothing that its result would show.
func workingFloat(dtype attr.DataType) attr.DataType {
	if dtype.IsFloat() && dtype != attr.Float64 {
		return attr.Float32
	}
	return attr.Float64
}

// inWorkingFloat applies a formula to x in its workingFloat, and rounds once.
func inWorkingFloat(b *builder, x value, formula func(x value) value) value {
	dtype := x.Meta().DType
	return compose.AsDType(b, formula(compose.AsDType(b, x, workingFloat(dtype))), dtype)
}

// atLeastFloat32 is the dtype in which to spell out a formula, so that it is rounded once.
func atLeastFloat32(x value) attr.DataType {
	if x.Meta().DType == attr.Float64 {
		return attr.Float64
	}
	return attr.Float32
}

// scaledBy multiplies x by a number, which for integers need not be whole.
func scaledBy(b *builder, x value, factor float64) value {
	switch {
	case factor == 1:
		return x
	case x.Meta().DType.IsInteger():
		return inWorkingFloat(b, x, func(x value) value { return b.Scale(x, factor) })
	}
	return b.Scale(x, factor)
}

package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func mathOps() lower.Table {
	return join(elementwiseOps(), activationOps(), reductionOps(), productOps(), randomOps(), lossOps(), signalOps())
}

// Typed methods of the builder, such as (*builder).Sin and (*builder).Add.
type (
	unaryMethod  = func(b *builder, x value, args ...opkit.Arg) value
	binaryMethod = func(b *builder, x, y value, args ...opkit.Arg) value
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
	return asDType(b, formula(asDType(b, x, workingFloat(dtype))), dtype)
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

// axisLength is the length of an axis of x, as a 0-d int64.
func axisLength(b *builder, x value, axis int) value {
	if dim := x.Meta().Dims[axis]; dim != meta.Unknown {
		return lower.Scalar(b, attr.Int64, dim)
	}
	return b.Gather(b.Shape(x), lower.Scalar(b, attr.Int64, axis))
}

// withTrailingAxes appends axes of length 1 to x.
func withTrailingAxes(b *builder, x value, count int) value {
	if count <= 0 {
		return x
	}
	return b.Unsqueeze(x, slices.Repeat([]int{-1}, count))
}

// asSingle makes a tensor of one element 0-d. Exporters often give a scalar the shape [1].
func asSingle(b *builder, x value) value {
	if len(x.Meta().Dims) == 0 {
		return x
	}
	return b.Reshape(x, []int{})
}

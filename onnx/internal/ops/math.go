package ops

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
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
	return compose.AsDType(b, formula(compose.AsDType(b, x, workingFloat(dtype))), dtype)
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

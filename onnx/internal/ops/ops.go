// Package ops lowers ONNX's ops to opkit's, in files by family. The differences between an op's versions live here.
package ops

import (
	"maps"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/onnx/internal/lower"
)

// Short names, for the tables.
type (
	builder = opkit.Builder
	node    = lower.Node
	value   = opkit.Value
)

// Table returns the lowerings of every family.
func Table() lower.Table { return join(mathOps(), arrangeOps(), networkOps()) }

func join(families ...lower.Table) lower.Table {
	all := lower.Table{}
	for _, family := range families {
		count := len(all) + len(family)
		if maps.Copy(all, family); len(all) != count {
			panic("an ONNX op is in two families")
		}
	}
	return all
}

// Typed methods of the builder, such as (*builder).Sin and (*builder).Add.
type (
	unaryMethod  = func(b *builder, x value, args ...opkit.Arg) value
	binaryMethod = func(b *builder, x, y value, args ...opkit.Arg) value
)

func mathOps() lower.Table {
	return join(elementwiseOps(), activationOps(), reductionOps(), productOps(), randomOps(), lossOps(), signalOps())
}

// arrangeOps are the ops that move, pick and order elements. Shapes stay Values
// throughout, so that one lowering serves both fixed and free dims.
func arrangeOps() lower.Table {
	return join(reshapingOps(), slicingOps(), fillingOps(), indexingOps(), searchingOps(), lower.Table{"TfIdfVectorizer": tfIdfVectorizer})
}

func networkOps() lower.Table {
	return join(convOps(), poolOps(), resizeOps(), samplingOps(), normOps(), recurrentOps(), quantizedOps(), packedOps(), codebookOps(), attentionOps(), fusedAttentionOps())
}

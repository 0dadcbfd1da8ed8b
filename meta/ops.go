package meta

import (
	"slices"
	"strings"
)

// Ops returns fresh definitions of the standard ops, sorted by name.
func Ops() []*Op {
	ops := slices.Concat(
		// Element by element.
		arithmeticOps(), divisionOps(), rangeOps(), roundingOps(), functionOps(), activationOps(), rectifierOps(), logicOps(),
		// Making tensors.
		creationOps(), arangeOps(), randomOps(),
		// Moving, picking and ordering elements.
		transformOps(), shapeOps(), axesOps(), indexOps(), remapOps(), scatterOps(), orderOps(),
		// Along an axis.
		reductionOps(), rowwiseOps(), cumulativeOps(), fourierOps(),
		// The layers of networks.
		linalgOps(), normOps(), convOps(), windowOps(), resampleOps(), recurrentOps(), quantizeOps(), quantizedLayerOps(), fusedOps(),
	)
	for _, op := range ops {
		op.KeepsAxes = !op.Elementwise && op.LayoutFrom != "data_format"
		if !firstRelease[op.Name] {
			op.Since = 1
		}
		if op.DTypes == 0 {
			op.DTypes = AllDTypes
		}
	}
	slices.SortFunc(ops, func(a, b *Op) int { return strings.Compare(a.Name, b.Name) })
	return ops
}

// firstRelease never changes.
var firstRelease = setOfWords(`
	abs add add_relu arange argmax assign_value attention batch_norm cast clip colwise_sum concat conv2d divide embedding
	empty equal erf exp expand eye full full_int_array full_like gather gaussian gelu greater_than layer_norm less_than
	linear log log_softmax matmul max maximum mean min minimum multiply ones_like pool2d pow randint randperm relu reshape
	rms_norm rowwise_add rowwise_mean rowwise_sum rsqrt scale set_constant sigmoid silu slice softmax split sqrt subtract
	sum tanh topk transfer_layout transpose tril_indices triu_indices truncated_gaussian_random uniform where zeros_like`)

func setOfWords(text string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(text) {
		set[word] = true
	}
	return set
}

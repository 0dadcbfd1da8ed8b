package meta

import (
	"slices"
	"strings"
)

// Ops returns fresh definitions of the standard ops, sorted by name.
func Ops() []*Op {
	ops := slices.Concat(
		arithmeticOps(),
		creationOps(),
		randomOps(),
		rowwiseOps(),
		transformOps(),

		// Each family of ops has a file of its own.
		linalgOps(),
		elementwiseOps(),
		activationOps(),
		normOps(),
		convOps(),
		reductionOps(),
		shapeOps(),
		indexOps(),
		arangeOps(),
		mathOps(),
		arrangeOps(),
		networkOps(),
	)
	for _, op := range ops {
		op.KeepsAxes = !op.Elementwise && op.LayoutFrom != "data_format"
		if op.DTypes == 0 {
			op.DTypes = AllDTypes
		}
	}
	slices.SortFunc(ops, func(a, b *Op) int { return strings.Compare(a.Name, b.Name) })
	return ops
}

func oneOutput() []Output { return []Output{{Name: "out"}} }

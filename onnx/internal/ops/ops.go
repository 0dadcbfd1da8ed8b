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

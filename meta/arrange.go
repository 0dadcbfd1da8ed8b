package meta

import "slices"

// arrangeOps are the ops that move, pick and order elements.
func arrangeOps() []*Op { return slices.Concat(axesOps(), remapOps(), scatterOps(), orderOps()) }

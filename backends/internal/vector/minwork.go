package vector

import "github.com/opkit/opkit/kernelapi"

// The smallest calls that repay crossing into a plugin, which costs about
// 0.3 us when warm: at these sizes the host's plain Go takes that much longer
// than the vector kernel. They count elements unless they say bytes.
const (
	arithmeticMinWork = 2 << 10
	rowwiseMinWork    = 1 << 9
	castMinWork       = 1 << 9
	functionMinWork   = 1 << 6
	moveMinWork       = 8 << 10
	normMinWork       = 1 << 7
	searchMinWork     = 1 << 9
	randomMinWork     = 1 << 7
	productMinWork    = 1 << 9 // multiply-adds
	sumMinWork        = 2 << 10
	transposeMinWork  = 2 << 10
	triangleMinWork   = 4 << 10
	fillMinBytes      = 2 << 20 // Go's copy is a vector loop too
)

func withMinWork(work int, kernels []kernelapi.Kernel) []kernelapi.Kernel {
	for i := range kernels {
		kernels[i].MinWork = work
	}
	return kernels
}

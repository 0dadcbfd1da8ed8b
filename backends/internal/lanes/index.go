package lanes

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

// CheckManyIndices checks that every element of the named tensor is from lowest up to end. The call may be cancelled meanwhile.
func CheckManyIndices[T int32 | int64](c *kernelapi.Call, name string, dims []int, indices []T, lowest, end int) error {
	if end == 0 && len(indices) > 0 {
		return fmt.Errorf("%s is %d, which is out of range: the axis is empty", ElementName(name, dims, 0), indices[0])
	}
	for lo, hi := range pace.Spans(c, len(indices)) {
		for i, index := range indices[lo:hi] {
			if int64(index) < int64(lowest) || int64(index) >= int64(end) {
				return fmt.Errorf("%s is %d, which is out of range for a length of %d; want %d to %d",
					ElementName(name, dims, lo+i), index, end, lowest, end-1)
			}
		}
	}
	return nil
}

// ElementName gives the form "y[1,2]" for an element, counted in row-major order.
func ElementName(tensor string, dims []int, at int) string {
	if len(dims) == 0 {
		return tensor
	}
	index := make([]int, len(dims))
	for axis, dim := range slices.Backward(dims) {
		index[axis], at = at%dim, at/dim
	}
	return tensor + attr.Ints(index...).String()
}

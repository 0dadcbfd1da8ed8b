package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A box is a range of each axis of a tensor.
type box struct{ starts, dims [attr.MaxRank]int }

// eachRow pairs, on all threads, the runs of t that lie in the box with those of
// part, which holds the box densely, in any dtype.
func (b *box) eachRow(c *kernelapi.Call, t, part kernelapi.Tensor, move func(whole, part []byte)) {
	walk := kernelapi.Broadcast{Rank: 1}
	walk.Dims[0], walk.Strides[0][0] = 1, 1
	first, step := 0, 1
	for axis, dim := range slices.Backward(t.Dims) {
		if last := walk.Rank - 1; walk.Dims[last]*walk.Strides[last][0] == step {
			walk.Dims[last] *= b.dims[axis]
		} else {
			walk.Dims[walk.Rank], walk.Strides[walk.Rank][0] = b.dims[axis], step
			walk.Rank++
		}
		first, step = first+b.starts[axis]*step, step*dim
	}
	wholeSize, partSize := t.DType.Size(), part.DType.Size()
	c.Parallel(meta.Product(b.dims[:t.Rank()]), pieceWork, func(lo, hi int) {
		walk.Rows(lo, hi, func(at, n int, in [kernelapi.MaxOperands]int) {
			move(t.Data[(first+in[0])*wholeSize:][:n*wholeSize], part.Data[at*partSize:][:n*partSize])
		})
	})
}

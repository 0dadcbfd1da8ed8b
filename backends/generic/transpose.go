package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func transposeKernels() []kernelapi.Kernel {
	return slices.Concat(
		forAllDTypes("transpose", func(c *kernelapi.Call) error {
			transposeBySize(c, c.Attrs.Ints("perm"))
			return nil
		}),
		forAllDTypes("transfer_layout", func(c *kernelapi.Call) error {
			transposeBySize(c, meta.LayoutPerm(c.In[0].Layout, c.Out[0].Layout))
			return nil
		}),
	)
}

// transposeBySize moves the axes by perm. With no perm it copies.
func transposeBySize(c *kernelapi.Call, perm []int) {
	switch c.In[0].DType.Size() {
	case 1:
		transposeAs[uint8](c, perm)
	case 2:
		transposeAs[uint16](c, perm)
	case 4:
		transposeAs[uint32](c, perm)
	case 8:
		transposeAs[uint64](c, perm)
	default:
		transposeAs[complex128](c, perm)
	}
}

// The strides in a transpose's walk.
const (
	inX = iota
	inOut
	alongTileRows // counts the output rows before a tile
)

const (
	transposeGrain = 32 << 10
	tileSide       = 64
)

func transposeAs[T attr.Element](c *kernelapi.Call, perm []int) {
	x, out := attr.Elements[T](c.In[0].Data), attr.Elements[T](c.Out[0].Data)
	if len(out) == 0 {
		return
	}
	walk := mergedAxes(&c.In[0].Tensor, perm)
	if walk.Strides[0][inX] != 1 {
		transposeTiles(c, walk, x, out)
		return
	}
	c.Parallel(len(out), transposeGrain, func(lo, hi int) {
		walk.Rows(lo, hi, func(at, n int, start [kernelapi.MaxOperands]int) { copy(out[at:at+n], x[start[inX]:]) })
	})
}

// mergedAxes lists the output's axes, the innermost first. It drops those of
// length 1, and joins those that are neighbours in x too.
func mergedAxes(x *meta.Tensor, perm []int) *kernelapi.Broadcast {
	walk, extent := new(kernelapi.Broadcast), 1
	walk.Dims[0], walk.Strides[0][inX] = x.Len(), 1
	for _, axis := range slices.Backward(perm) {
		dim, stride, last := x.Dims[axis], meta.Product(x.Dims[axis+1:]), walk.Rank-1
		switch {
		case dim == 1:
		case last >= 0 && stride == walk.Dims[last]*walk.Strides[last][inX]:
			walk.Dims[last] *= dim
		default:
			walk.Dims[walk.Rank], walk.Strides[walk.Rank] = dim, [kernelapi.MaxOperands]int{inX: stride, inOut: extent}
			walk.Rank++
		}
		extent *= dim
	}
	walk.Rank = max(walk.Rank, 1)
	return walk
}

// transposeTiles cuts the plane of the output's innermost axis (its columns) and
// x's innermost axis (its rows) into tiles that stay in the cache.
func transposeTiles[T attr.Element](c *kernelapi.Call, walk *kernelapi.Broadcast, x, out []T) {
	rowAxis := slices.IndexFunc(walk.Strides[:], func(s [kernelapi.MaxOperands]int) bool { return s[inX] == 1 })
	rows, columns := walk.Dims[rowAxis], walk.Dims[0]
	xStride, outStride := walk.Strides[0][inX], walk.Strides[rowAxis][inOut]
	height := min(rows, max(tileSide, tileSide*tileSide/columns))
	width := min(columns, tileSide*tileSide/height)

	walk.Dims[0], walk.Dims[rowAxis] = (columns+width-1)/width, (rows+height-1)/height
	walk.Strides[0] = [...]int{inX: width * xStride, inOut: width, alongTileRows: 0}
	walk.Strides[rowAxis] = [...]int{inX: height, inOut: height * outStride, alongTileRows: height}
	c.Parallel(meta.Product(walk.Dims[:walk.Rank]), transposeGrain/(width*height), func(lo, hi int) {
		walk.Rows(lo, hi, func(tile, n int, start [kernelapi.MaxOperands]int) {
			left := columns - tile%walk.Dims[0]*width
			for done := 0; done < n*width; done += width {
				transposeTile(x[start[inX]+done*xStride:], out[start[inOut]+done:], xStride, outStride,
					min(height, rows-start[alongTileRows]), min(width, left-done))
			}
		})
	})
}

// transposeTile fills height rows of width elements, four rows at a time, unless
// they are so short that columns make the better loop.
func transposeTile[T attr.Element](x, out []T, xStride, outStride, height, width int) {
	if width < 8 && height > width {
		for column := range width {
			for row, v := range x[column*xStride:][:height] {
				out[row*outStride+column] = v
			}
		}
		return
	}
	row := 0
	for ; row+4 <= height; row += 4 {
		a, b := out[row*outStride:][:width], out[(row+1)*outStride:][:width]
		c, d := out[(row+2)*outStride:][:width], out[(row+3)*outStride:][:width]
		for i, at := 0, row; i < width; i, at = i+1, at+xStride {
			v := (*[4]T)(x[at : at+4])
			a[i], b[i], c[i], d[i] = v[0], v[1], v[2], v[3]
		}
	}
	for ; row < height; row++ {
		a := out[row*outStride:][:width]
		for i := range a {
			a[i] = x[row+i*xStride]
		}
	}
}

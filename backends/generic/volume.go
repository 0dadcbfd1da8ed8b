package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A triple has a number for each of depth, height and width.
type triple [3]int

// tripleOf puts fill before the values of fewer axes.
func tripleOf(values []int, fill int) triple {
	t := triple{fill, fill, fill}
	copy(t[3-len(values):], values)
	return t
}

func (t triple) product() int { return t[0] * t[1] * t[2] }

// point gives the coordinates of the i-th element of a box of size t.
func (t triple) point(i int) triple { return triple{i / t[2] / t[1], i / t[2] % t[1], i % t[2]} }

func (t triple) index(point triple) int { return (point[0]*t[1]+point[1])*t[2] + point[2] }

func (t triple) holds(point triple) bool {
	return uint(point[0]) < uint(t[0]) && uint(point[1]) < uint(t[1]) && uint(point[2]) < uint(t[2])
}

// volumes views images of up to three spatial axes as matrices, one for each
// image, with a row for each channel and a column for each pixel.
type volumes[T realNumber] struct {
	first matrix[T]
	count int
	size  triple
}

func volumesOf[T realNumber](t kernelapi.Tensor, format attr.Layout) volumes[T] {
	data, d := kernelapi.Values[T](t), t.Dims
	if last := len(d) - 1; format == attr.NHWC {
		return volumes[T]{denseMatrix(data, meta.Product(d[1:last]), d[last]).transposed(), d[0], tripleOf(d[1:last], 1)}
	}
	return volumes[T]{denseMatrix(data, d[1], meta.Product(d[2:])), d[0], tripleOf(d[2:], 1)}
}

func (v volumes[T]) image(i int) matrix[T] { return v.first.from(i * v.first.rows * v.first.columns) }

// A stencil is how a window's taps lie on a volume.
type stencil struct {
	taps, strides, dilations triple
	before, after            triple // the paddings
}

// stencilOf reads a call whose paddings come in pairs, axis by axis.
func stencilOf(c *kernelapi.Call, taps []int) stencil {
	s := stencil{taps: tripleOf(taps, 1), strides: tripleOf(c.Attrs.Ints("strides"), 1), dilations: tripleOf(c.Attrs.Ints("dilations"), 1)}
	axis := 3 - len(taps)
	for pair := range slices.Chunk(c.Attrs.Ints("paddings"), 2) {
		s.before[axis], s.after[axis] = pair[0], pair[1]
		axis++
	}
	return s
}

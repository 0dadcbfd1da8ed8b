package vector

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/formula"
	"github.com/opkit/opkit/backends/internal/moves"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func init() { family(moveKernels) }

func moveKernels(m machine) []kernelapi.Kernel {
	return slices.Concat(
		moveKernel("concat", concat), moveKernel("split", split),
		moveKernel("slice", slice), moveKernel("strided_slice", stridedSlice), moveKernel("flip", flip),
		moveKernel("expand", tile), moveKernel("tile", tile), moveKernel("pad", pad),
		moveKernel("tril", moves.Tril), moveKernel("triu", moves.Triu), moveKernel("one_hot", moves.OneHot),
		moveKernel("take_along_axis", moves.TakeAlongAxis), moveKernel("gather_nd", moves.Pick(moves.AtRows)),
		scatterKernels("put_along_axis", moves.AlongAxis), scatterKernels("scatter_nd", moves.AtRows),
		m.nonZeroKernels(),
	)
}

// moveKernel lists an op that only moves bytes, for every dtype.
func moveKernel(op string, run func(*kernelapi.Call) error) (kernels []kernelapi.Kernel) {
	for _, dtype := range attr.DataTypes() {
		kernels = append(kernels, kernelapi.Kernel{Op: op, DType: dtype, Run: run, MinWork: moveMinWork})
	}
	return kernels
}

// sliceOf copies the part of the call's input that has, on each axis, n places a step apart.
func sliceOf(c *kernelapi.Call, along func(axis int) (start, step, n int)) error {
	x, out := &c.In[0], &c.Out[0]
	b := box{dst: out.Data, src: x.Data, cell: x.DType.Size()}
	if len(b.dst) == 0 {
		return nil
	}
	src, dst := b.cell, b.cell
	for i, dim := range slices.Backward(x.Dims) {
		start, step, n := along(i)
		b.extend(axis{n, step * src, dst})
		b.srcAt, src, dst = b.srcAt+start*src, src*dim, dst*n
	}
	b.move(c)
	return nil
}

func slice(c *kernelapi.Call) error {
	starts, ends := c.Attrs.Ints("starts"), c.Attrs.Ints("ends")
	return sliceOf(c, func(axis int) (int, int, int) { return starts[axis], 1, ends[axis] - starts[axis] })
}

func stridedSlice(c *kernelapi.Call) error {
	starts, strides := c.Attrs.Ints("starts"), c.Attrs.Ints("strides")
	return sliceOf(c, func(axis int) (int, int, int) { return starts[axis], strides[axis], c.Out[0].Dims[axis] })
}

func flip(c *kernelapi.Call) error {
	flipped := c.Attrs.Ints("axis")
	return sliceOf(c, func(axis int) (int, int, int) {
		dim := c.In[0].Dims[axis]
		if slices.Contains(flipped, axis) {
			return dim - 1, -1, dim
		}
		return 0, 1, dim
	})
}

// tile repeats each axis of the input to the output's length. So does expand, where only an axis of 1 grows.
func tile(c *kernelapi.Call) error {
	x, out := &c.In[0], &c.Out[0]
	b := box{dst: out.Data, src: x.Data, cell: x.DType.Size()}
	if len(b.dst) == 0 {
		return nil
	}
	src, dst := b.cell, b.cell
	for i, n := range slices.Backward(out.Dims) {
		dim := 1
		if own := i - (out.Rank() - x.Rank()); own >= 0 {
			dim = x.Dims[own]
		}
		b.extend(axis{dim, src, dst})
		b.extend(axis{n / dim, 0, dim * dst})
		src, dst = src*dim, dst*n
	}
	b.move(c)
	return nil
}

// scatterKernels take the calls that assign.
func scatterKernels(op string, find moves.Finder) []kernelapi.Kernel {
	return accepting(moveKernel(op, func(c *kernelapi.Call) error {
		cells, err := find(c)
		if err == nil {
			cells.Scatter(c, c.In[2].Data)
		}
		return err
	}), func(c *kernelapi.Call) error {
		if reduce := c.Attrs.Text("reduce"); reduce != "assign" {
			return fmt.Errorf("it assigns, and does not reduce by %s", reduce)
		}
		return nil
	})
}

func (m machine) nonZeroKernels() (kernels []kernelapi.Kernel) {
	var truths scratch.Pool[byte]
	for _, dtype := range realsAndBool.List() {
		toBool := castMap(dtype, attr.Bool)
		kernels = append(kernels, kernelapi.Kernel{Op: "nonzero", DType: dtype, MinWork: moveMinWork, Run: func(c *kernelapi.Call) error {
			x, room := &c.In[0], truths.Get(c.In[0].Len())
			defer truths.Put(room)
			set := kernelapi.NewTensor(attr.Elements[bool](*room)[:x.Len()], x.Dims...)
			p := formula.Single(m.isa, toBool, &set)
			p.Tensor(x.Data, x.Dims)
			p.Run(c, pieceBytes, false)
			moves.NonZero(c, set.Data)
			return nil
		}})
	}
	return kernels
}

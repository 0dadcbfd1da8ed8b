package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/moves"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

// shapeKernels move elements without reading them, so they work on bytes.
func shapeKernels() []kernelapi.Kernel {
	return slices.Concat(
		forAllDTypes("concat", func(c *kernelapi.Call) error {
			eachPart(c, c.Out[0], c.In, func(whole, part []byte) { copy(whole, part) })
			return nil
		}),
		forAllDTypes("split", func(c *kernelapi.Call) error {
			eachPart(c, c.In[0], c.Out, func(whole, part []byte) { copy(part, whole) })
			return nil
		}),
		forAllDTypes("shape", shape), forAllDTypes("slice", slice), forAllDTypes("expand", expand),
		forAllDTypes("gather", gather), forAllDTypes("embedding", embedding),
	)
}

// eachPart pairs the bytes of whole with those of the parts that make it up along the call's axis.
func eachPart(c *kernelapi.Call, whole kernelapi.Tensor, parts []kernelapi.Tensor, move func(whole, part []byte)) {
	if len(whole.Data) == 0 {
		return
	}
	axis := c.Attrs.Int("axis")
	rows := lanes.Along(whole.Dims, axis, axis+1).Outer
	rest, step := whole.Data, len(whole.Data)/rows
	meter := pace.Meter{Call: c}
	for _, part := range parts {
		meter.Count(len(part.Data))
		width := len(part.Data) / rows
		moves.EachRun(c, len(part.Data), width, func(row, column, n int) {
			move(rest[row*step+column:][:n], part.Data[row*width+column:][:n])
		})
		rest = rest[width:]
	}
}

func slice(c *kernelapi.Call) error {
	var b box
	copy(b.starts[:], c.Attrs.Ints("starts"))
	for axis, end := range c.Attrs.Ints("ends") {
		b.dims[axis] = end - b.starts[axis]
	}
	b.eachRow(c, c.In[0], c.Out[0], func(whole, part []byte) { copy(part, whole) })
	return nil
}

func expand(c *kernelapi.Call) error {
	x, out, size := c.In[0], c.Out[0], c.In[0].DType.Size()
	var walk kernelapi.Broadcast
	walk.Init(out.Dims, x.Dims)
	c.Parallel(out.Len(), pieceWork, func(lo, hi int) {
		walk.Rows(lo, hi, func(at, n int, in [kernelapi.MaxOperands]int) {
			row, from := out.Data[at*size:][:n*size], x.Data[in[0]*size:]
			if walk.Repeats(0) {
				from = from[:size]
			}
			for done := copy(row, from); done < len(row); {
				done += copy(row[done:], row[:done])
			}
		})
	})
	return nil
}

// readIndices checks that every element of t is from lowest up to end.
func readIndices(c *kernelapi.Call, t kernelapi.Tensor, name string, lowest, end int) ([]int64, error) {
	indices := kernelapi.Values[int64](castTo(c, t, attr.Int64))
	return indices, lanes.CheckManyIndices(c, name, t.Dims, indices, lowest, end)
}

func gather(c *kernelapi.Call) error {
	x, out, axis := c.In[0], c.Out[0].Data, c.Attrs.Int("axis")
	l := lanes.Along(x.Dims, axis, axis+1)
	indices, err := readIndices(c, c.In[1], "index", -l.Length, l.Length)
	if err != nil {
		return err
	}
	width := l.Inner * x.DType.Size()
	moves.EachRun(c, len(out), width, func(row, column, n int) {
		index := int(indices[row%len(indices)])
		if index < 0 {
			index += l.Length
		}
		copy(out[row*width+column:][:n], x.Data[(row/len(indices)*l.Length+index)*width+column:])
	})
	return nil
}

func embedding(c *kernelapi.Call) error {
	weight, out, padding := c.In[1], c.Out[0].Data, c.Attrs.Int("padding_idx")
	ids, err := readIndices(c, c.In[0], "x", 0, weight.Dims[0])
	if err != nil {
		return err
	}
	width := weight.Dims[1] * weight.DType.Size()
	moves.EachRun(c, len(out), width, func(row, column, n int) {
		if id, to := int(ids[row]), out[row*width+column:][:n]; id == padding {
			clear(to)
		} else {
			copy(to, weight.Data[id*width+column:])
		}
	})
	return nil
}

func shape(c *kernelapi.Call) error {
	out := kernelapi.Values[int64](c.Out[0])
	for axis, dim := range c.In[0].Dims {
		out[axis] = int64(dim)
	}
	return nil
}

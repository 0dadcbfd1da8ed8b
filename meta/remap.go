package meta

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
)

// remapOps copy each element from a place that the attributes decide.
func remapOps() []*Op {
	const matrix = "x='[[1,2,3],[4,5,6]]'"
	x := []Input{{Name: "x"}}
	return []*Op{
		{
			Name: "strided_slice", Doc: "copies elements a step apart along some axes, as a slice in Python does.",
			Example: matrix + " axes=1 starts=2 ends=-4 strides=-2",
			Inputs:  x,
			Attrs: []Attr{
				Required[attr.IntArray]("axes", "the axes to cut"),
				Required[attr.IntArray]("starts", "the first index on each; a negative one counts from the end"),
				Required[attr.IntArray]("ends", "the index to stop before on each; starts and ends beyond the axis stop at its end"),
				Required[attr.IntArray]("strides", "the step on each; a negative one goes backward"),
			},
			Outputs: oneOutput(), Exact: true, Infer: inferStridedSlice, Work: outputWork,
		},
		{
			Name: "flip", Doc: "reverses x along some axes.", Example: matrix + " axis=1",
			Inputs: x, Attrs: []Attr{Required[attr.IntArray]("axis", "the axes to reverse")},
			Outputs: oneOutput(), Exact: true, Infer: inferFlip,
		},
		{
			Name: "tile", Doc: "repeats the whole of x along each axis.", Example: matrix + " repeat_times=2,2",
			Inputs: x, Attrs: []Attr{Required[attr.IntArray]("repeat_times", "a count for each of the last axes; more counts than axes add axes in front")},
			Outputs: oneOutput(), Exact: true, Infer: inferTile,
		},
		{
			Name: "pad", Doc: "lengthens each axis at both ends.", Example: matrix + " paddings=0,0,2,1 mode=reflect",
			Inputs: x,
			Attrs: []Attr{
				Required[attr.IntArray]("paddings", "how much to add before and after the first axis, then the second, and so on; a negative amount crops, before any padding is added"),
				Optional("pad_value", attr.ScalarOf(0), "what the constant mode fills with"),
				choiceAttr("mode", "reflect mirrors x about its end element, edge repeats that element, and wrap goes on from the other end",
					"constant", "reflect", "edge", "wrap"),
			},
			Outputs: oneOutput(), Exact: true, Infer: inferPad, Work: outputWork,
		},
		keepTriangleOp("tril", "gives x with zeros above a diagonal of its last two axes."),
		keepTriangleOp("triu", "gives x with zeros below a diagonal of its last two axes."),
	}
}

// inferStridedSlice gives kernels a start and a stride for every axis, in order.
func inferStridedSlice(c *Call) error {
	x, out, axes := c.In[0], &c.Out[0], c.Attrs.Ints("axes")
	from, to, by := c.Attrs.Ints("starts"), c.Attrs.Ints("ends"), c.Attrs.Ints("strides")
	switch {
	case len(from) != len(axes) || len(to) != len(axes) || len(by) != len(axes):
		return Invalidf("", "got %d axes, %d starts, %d ends and %d strides; want as many of each", len(axes), len(from), len(to), len(by))
	case x.UnknownRank:
		return c.giveUnknownRank(x.DType)
	case x.Rank() == 0:
		return Invalidf("x", "got a 0-d tensor; want one with an axis")
	case c.pending("axes"):
		return c.giveUnknownDims(x.Rank())
	case !c.pending("strides") && slices.Contains(by, 0):
		return Invalidf("strides", "got %v; want no stride of 0", shapeText(by))
	}
	if _, err := c.markAxes("axes", x.Rank()); err != nil {
		return err
	}
	out.derive(x, x.DType, x.Dims...)
	var all, starts, ends, strides dimBuffer
	for axis, dim := range x.Dims {
		all[axis], ends[axis], strides[axis] = axis, dim, 1
	}
	pending := c.pending("starts") || c.pending("ends") || c.pending("strides")
	for i, axis := range axes {
		if axis = (axis + x.Rank()) % x.Rank(); pending || x.Dims[axis] == Unknown {
			out.Dims[axis] = Unknown
			continue
		}
		starts[axis], ends[axis], strides[axis], out.Dims[axis] = resolveStride(from[i], to[i], by[i], x.Dims[axis])
	}
	if c.Runtime {
		c.storeInts("axes", all[:x.Rank()]...)
		c.storeInts("starts", starts[:x.Rank()]...)
		c.storeInts("ends", ends[:x.Rank()]...)
		c.storeInts("strides", strides[:x.Rank()]...)
	}
	return nil
}

// resolveStride returns the plainest form of a slice, and its length. That form resolves to itself.
func resolveStride(from, to, by, dim int) (start, end, stride, length int) {
	lowest := 0
	if by < 0 {
		lowest = -1
	}
	clamp := func(index int) int {
		if index < 0 {
			index += dim
		}
		return min(max(index, lowest), dim+lowest)
	}
	start, end = clamp(from), clamp(to)
	switch {
	case by > 0 && start < end:
		length = (end-start-1)/by + 1
	case by < 0 && start > end:
		length = (end-start+1)/by + 1
	}
	switch {
	case length <= 1:
		return max(start, 0), max(start, 0) + length, 1, length
	case end < 0:
		end = math.MinInt // -1 would count from the end
	}
	return start, end, by, length
}

func inferFlip(c *Call) error {
	x := c.In[0]
	c.Out[0].SetLike(x)
	if c.Out[0].LoD = nil; x.UnknownRank || c.pending("axis") {
		return nil
	}
	flipped, err := c.markAxes("axis", x.Rank())
	if err != nil {
		return err
	}
	axes := new(dimBuffer)[:0]
	for axis := range x.Dims {
		if flipped[axis] {
			axes = append(axes, axis)
		}
	}
	c.storeInts("axis", axes...)
	return nil
}

func inferTile(c *Call) error {
	x, out, repeats := c.In[0], &c.Out[0], c.Attrs.Ints("repeat_times")
	rank := max(x.Rank(), len(repeats))
	switch {
	case x.UnknownRank:
		return c.giveUnknownRank(x.DType)
	case rank > attr.MaxRank:
		return Invalidf("repeat_times", "rank %d is above the limit of %d", rank, attr.MaxRank)
	}
	dims := dimBuffer{1, 1, 1, 1, 1, 1, 1, 1, 1}
	copy(dims[rank-x.Rank():], x.Dims)
	for i, times := range repeats {
		switch dim := &dims[rank-len(repeats)+i]; {
		case c.pending("repeat_times"):
			*dim = Unknown
		case times < 0:
			return Invalidf("repeat_times", "got %v; want counts of 0 or more", shapeText(repeats))
		case *dim == Unknown:
		case times > 0 && *dim > math.MaxInt/times:
			return Invalidf("repeat_times", "the result is too large: its size overflows 64 bits")
		default:
			*dim *= times
		}
	}
	out.derive(x, x.DType, dims[:rank]...)
	return nil
}

func inferPad(c *Call) error {
	x, out, paddings := c.In[0], &c.Out[0], c.Attrs.Ints("paddings")
	if err := c.fitScalar("pad_value", x.DType); err != nil {
		return err
	}
	switch {
	case x.UnknownRank:
		return c.giveUnknownRank(x.DType)
	case len(paddings) != 2*x.Rank():
		return Invalidf("paddings", "got %d amounts for shape %v; want two for each axis", len(paddings), shapeText(x.Dims))
	case c.pending("paddings"):
		return c.giveUnknownDims(x.Rank())
	}
	out.derive(x, x.DType, x.Dims...)
	for axis, dim := range x.Dims {
		before, after := paddings[2*axis], paddings[2*axis+1]
		kept := dim + min(before, 0) + min(after, 0)
		switch {
		case dim == Unknown:
			continue
		case before < -dim || after < -dim || kept < 0:
			return Invalidf("paddings", "%d and %d cut more from axis %d than its length of %d", before, after, axis, dim)
		case max(before, 0) > math.MaxInt-kept-max(after, 0):
			return Invalidf("paddings", "the result is too large: its size overflows 64 bits")
		case kept == 0 && max(before, after) > 0 && c.Attrs.Text("mode") != "constant":
			return Invalidf("mode", "%s needs an element to copy, but axis %d has none", c.Attrs.Text("mode"), axis)
		}
		out.Dims[axis] = dim + before + after
	}
	return nil
}

func keepTriangleOp(name, doc string) *Op {
	return &Op{
		Name: name, Doc: doc, Example: "x='[[1,2,3],[4,5,6],[7,8,9]]'",
		Inputs:  []Input{{Name: "x"}},
		Attrs:   []Attr{Optional("diagonal", attr.ScalarOf(0), "the last diagonal to keep: 0 is the main one, and 1 the one above it")},
		Outputs: oneOutput(), Exact: true,
		Infer: func(c *Call) error {
			if x := c.In[0]; !x.UnknownRank && x.Rank() < 2 {
				return Invalidf("x", "got shape %v; want at least two axes", shapeText(x.Dims))
			}
			c.Out[0].SetLike(c.In[0])
			return c.fitScalar("diagonal", attr.Int64)
		},
	}
}

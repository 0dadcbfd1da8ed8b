package meta

import (
	"slices"

	"github.com/opkit/opkit/attr"
)

// axesOps read or change the list of axes, and leave the elements alone.
func axesOps() []*Op {
	x := []Input{{Name: "x"}}
	return []*Op{
		{
			Name: "shape", Doc: "gives the dims of input, as a vector of int64.", Example: "input='[[1,2,3],[4,5,6]]'",
			Inputs:  []Input{{Name: "input", MetaOnly: true}},
			Outputs: oneOutput(), Exact: true, Infer: inferShape,
		},
		{
			Name: "squeeze", Doc: "drops axes of length 1, sharing the memory of x.", Example: "x='[[1],[2],[3]]' axis=1",
			Inputs: x, Attrs: []Attr{positional(Optional("axis", attr.Ints(), "the axes to drop, each of length 1; none means all of that length"))},
			Outputs: oneOutput(), Exact: true, View: true, Infer: inferSqueeze,
		},
		{
			Name: "unsqueeze", Doc: "inserts axes of length 1, sharing the memory of x.", Example: "x='[1,2,3]' axis=0,-1",
			Inputs: x, Attrs: []Attr{Required[attr.IntArray]("axis", "where to insert each, one after another; -1 appends")},
			Outputs: oneOutput(), Exact: true, View: true, Infer: inferUnsqueeze,
		},
		{
			Name: "flatten", Doc: "merges a run of axes into one, sharing the memory of x. A 0-d tensor becomes a vector.", Example: "x='[[1,2,3],[4,5,6]]'",
			Inputs: x,
			Attrs: []Attr{
				positional(Optional("start_axis", int64(0), "the first axis to merge")),
				positional(Optional("stop_axis", int64(-1), "the last axis to merge")),
			},
			Outputs: oneOutput(), Exact: true, View: true, Infer: inferFlatten,
		},
	}
}

func inferShape(c *Call) error {
	rank := c.In[0].Rank()
	if c.In[0].UnknownRank {
		rank = Unknown
	}
	c.Out[0].Set(attr.Int64, attr.NCHW, rank)
	return nil
}

// giveUnknownDims describes the first output by the first input's dtype, and a rank.
func (c *Call) giveUnknownDims(rank int) error {
	c.Out[0].derive(c.In[0], c.In[0].DType, make([]int, rank)...)
	forgetDims(&c.Out[0])
	return nil
}

func inferSqueeze(c *Call) error {
	x, axes := c.In[0], c.Attrs.Ints("axis")
	switch {
	case x.UnknownRank, len(axes) == 0 && slices.Contains(x.Dims, Unknown):
		return c.giveUnknownRank(x.DType)
	case len(axes) > 0 && c.pending("axis"):
		return c.giveUnknownDims(max(x.Rank()-len(axes), 0))
	}
	named, err := c.markAxes("axis", x.Rank())
	if err != nil {
		return err
	}
	dims := new(dimBuffer)[:0]
	for axis, dim := range x.Dims {
		switch {
		case named[axis] && !dimsAgree(dim, 1):
			return Invalidf("axis", "axis %d of shape %v has length %d; want 1", axis, shapeText(x.Dims), dim)
		case !named[axis] && (len(axes) > 0 || dim != 1):
			dims = append(dims, dim)
		}
	}
	c.Out[0].derive(x, x.DType, dims...)
	return nil
}

func inferUnsqueeze(c *Call) error {
	x, axes := c.In[0], c.Attrs.Ints("axis")
	switch rank := x.Rank() + len(axes); {
	case x.UnknownRank:
		return c.giveUnknownRank(x.DType)
	case rank > attr.MaxRank:
		return Invalidf("axis", "rank %d is above the limit of %d", rank, attr.MaxRank)
	case len(axes) > 0 && c.pending("axis"):
		return c.giveUnknownDims(rank)
	}
	dims := new(dimBuffer)[:0]
	dims = append(dims, x.Dims...)
	for _, given := range axes {
		axis, err := wrapAxis("axis", given, len(dims)+1)
		if err != nil {
			return err
		}
		dims = slices.Insert(dims, axis, 1)
	}
	c.Out[0].derive(x, x.DType, dims...)
	return nil
}

func inferFlatten(c *Call) error {
	x := c.In[0]
	if x.UnknownRank {
		return c.giveUnknownRank(x.DType)
	}
	first, err := c.resolveAxis("start_axis", x.Rank())
	if err != nil {
		return err
	}
	last, err := c.resolveAxis("stop_axis", x.Rank())
	if err != nil {
		return err
	}
	if last < first {
		return Invalidf("stop_axis", "axis %d comes before start_axis, which is %d", last, first)
	}
	end := min(last+1, x.Rank())
	dims := new(dimBuffer)[:0]
	dims = append(append(dims, x.Dims[:first]...), Product(x.Dims[first:end]))
	c.Out[0].derive(x, x.DType, append(dims, x.Dims[end:]...)...)
	return nil
}

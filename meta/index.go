package meta

import (
	"math"

	"github.com/opkit/opkit/attr"
)

func indexOps() []*Op {
	const matrix = "'[[1,2],[3,4],[5,6]]'"
	return []*Op{
		{
			Name: "slice", Doc: "copies a range of each of some axes.", Example: "input=" + matrix + " axes=0 starts=1 ends=3",
			Inputs: []Input{{Name: "input"}},
			Attrs: []Attr{
				Required[attr.IntArray]("axes", "the axes to cut"),
				Required[attr.IntArray]("starts", "the first index on each; a negative one counts from the end"),
				Required[attr.IntArray]("ends", "the index after the last on each; starts and ends beyond the axis stop at its end"),
				Optional("decrease_axis", attr.Ints(), "axes to drop from the result, where each has a length of 1"),
			},
			Outputs: oneOutput(), Exact: true, Infer: inferSlice, Work: outputWork,
		},
		{
			Name: "gather", Doc: "picks slices of x along an axis. In the result's shape, the dims of index replace that axis.", Example: "x=" + matrix + " index='int64:[2,0]'",
			Inputs:  []Input{{Name: "x"}, {Name: "index", Doc: "int32 or int64; a negative one counts from the end"}},
			Attrs:   []Attr{Optional("axis", int64(0), "the axis to pick along")},
			Outputs: oneOutput(), Exact: true, Infer: inferGather, Work: outputWork,
		},
		{
			Name: "embedding", Doc: "looks up a row of weight for each id in x.", Example: "x='int64:[2,0]' weight=" + matrix,
			Inputs:  []Input{{Name: "x", Doc: "int32 or int64 ids, from 0"}, {Name: "weight", Doc: "[ids, width]"}},
			Attrs:   []Attr{Optional("padding_idx", int64(-1), "an id that gives zeros; -1 means none")},
			Outputs: oneOutput(), DTypeFrom: "weight", Exact: true, Infer: inferEmbedding, Work: outputWork,
		},
	}
}

// inferSlice gives kernels a start and an end for every axis, in order and within the dims.
func inferSlice(c *Call) error {
	x := c.In[0]
	if x.UnknownRank {
		return c.giveUnknownRank(x.DType)
	}
	if c.pending("axes") || c.pending("decrease_axis") {
		return c.giveUnknownDims(max(x.Rank()-len(c.Attrs.Ints("decrease_axis")), 0))
	}
	starts, ends, err := c.sliceRanges()
	if err != nil {
		return err
	}
	dropped, err := c.markAxes("decrease_axis", x.Rank())
	if err != nil {
		return err
	}
	cut, _ := c.markAxes("axes", x.Rank())
	pending := c.pending("starts") || c.pending("ends")
	axes, dims, decreased := new(dimBuffer)[:0], new(dimBuffer)[:0], new(dimBuffer)[:0]
	for axis, dim := range x.Dims {
		if pending && cut[axis] {
			dim = Unknown
		}
		if dim != Unknown {
			starts[axis] = clampIndex(starts[axis], dim)
			ends[axis] = max(clampIndex(ends[axis], dim), starts[axis])
			dim = ends[axis] - starts[axis]
		}
		switch axes = append(axes, axis); {
		case !dropped[axis]:
			dims = append(dims, dim)
		case dimsAgree(dim, 1):
			decreased = append(decreased, axis)
		default:
			return Invalidf("decrease_axis", "axis %d has length %d after slicing; want 1", axis, dim)
		}
	}
	if !pending {
		c.storeInts("axes", axes...)
		c.storeInts("starts", starts[:x.Rank()]...)
		c.storeInts("ends", ends[:x.Rank()]...)
	}
	c.storeInts("decrease_axis", decreased...)
	c.Out[0].derive(x, x.DType, dims...)
	return nil
}

// sliceRanges files the starts and ends under their axes.
func (c *Call) sliceRanges() (starts, ends dimBuffer, err error) {
	rank, axes := c.In[0].Rank(), c.Attrs.Ints("axes")
	from, to := c.Attrs.Ints("starts"), c.Attrs.Ints("ends")
	if rank == 0 {
		return starts, ends, Invalidf("input", "got a 0-d tensor; want one with an axis")
	}
	if len(from) != len(axes) || len(to) != len(axes) {
		return starts, ends, Invalidf("", "got %d axes, %d starts and %d ends; want as many of each", len(axes), len(from), len(to))
	}
	if _, err := c.markAxes("axes", rank); err != nil {
		return starts, ends, err
	}
	for axis := range ends {
		ends[axis] = math.MaxInt
	}
	for i, axis := range axes {
		axis = (axis + rank) % rank
		starts[axis], ends[axis] = from[i], to[i]
	}
	return starts, ends, nil
}

func clampIndex(index, length int) int {
	if index < 0 {
		index += length
	}
	return min(max(index, 0), length)
}

func (c *Call) checkIndexDType(i int) error {
	if dtype := c.In[i].DType; dtype != attr.Int32 && dtype != attr.Int64 {
		return Invalidf(c.Op.Inputs[i].Name, "got %v; want int32 or int64", dtype)
	}
	return nil
}

func inferGather(c *Call) error {
	x, index := c.In[0], c.In[1]
	if err := c.checkIndexDType(1); err != nil {
		return err
	}
	if c.anyRankUnknown() {
		return c.giveUnknownRank(x.DType)
	}
	axis, err := c.resolveRealAxis()
	if err != nil {
		return err
	}
	dims := new(dimBuffer)[:0]
	dims = append(dims, x.Dims[:axis]...)
	c.Out[0].derive(x, x.DType, append(append(dims, index.Dims...), x.Dims[axis+1:]...)...)
	return nil
}

func inferEmbedding(c *Call) error {
	ids, weight, out := c.In[0], c.In[1], &c.Out[0]
	if err := c.checkIndexDType(0); err != nil {
		return err
	}
	if c.anyRankUnknown() {
		return c.giveUnknownRank(weight.DType)
	}
	if err := c.checkRank(1, 2, "[ids, width]"); err != nil {
		return err
	}
	if padding, rows := c.Attrs.Int("padding_idx"), weight.Dims[0]; padding < -1 || rows != Unknown && padding >= rows {
		return Invalidf("padding_idx", "got %d; want -1 for none, or a row of weight, which has shape %v", padding, shapeText(weight.Dims))
	}
	out.Set(weight.DType, attr.NCHW, ids.Dims...)
	out.Dims, out.LoD = append(out.Dims, weight.Dims[1]), ids.LoD
	return nil
}

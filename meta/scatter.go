package meta

import (
	"slices"

	"github.com/opkit/opkit/attr"
)

//opgen:spell ND

// scatterOps read or write the places that a tensor of indices names.
func scatterOps() []*Op {
	const matrix, indexDoc = "'[[1,2],[3,4],[5,6]]'", "int32 or int64; a negative one counts from the end"
	arr, x := Input{Name: "arr"}, Input{Name: "x"}
	indices := Input{Name: "indices", Doc: "of the rank of arr, and no longer on the other axes; " + indexDoc}
	index := Input{Name: "index", Doc: "its last axis holds coordinates on the leading axes of x; " + indexDoc}
	reduce := choiceAttr("reduce", "how a new value combines with the existing one; for bool, add and amax are logical OR, and mul and amin are logical AND",
		"assign", "add", "mul", "amax", "amin")
	return []*Op{
		{
			Name: "take_along_axis", Doc: "picks one element of arr for each element of indices, which gives its position along an axis.",
			Example: "arr=" + matrix + " indices='int64:[[2,0]]' axis=0",
			Inputs:  []Input{arr, indices}, Attrs: []Attr{Required[int64]("axis", "the axis to pick along")},
			Outputs: oneOutput(), Exact: true, Infer: inferTakeAlongAxis, Work: outputWork,
		},
		{
			Name: "put_along_axis", Doc: "gives a copy of arr with values written at the positions that indices gives along an axis. Several values for one position are applied in order.",
			Example: "arr=" + matrix + " indices='int64:[[2,0]]' values='[[10,20]]' axis=0 reduce=add",
			Inputs:  []Input{arr, indices, {Name: "values", Doc: "of the shape of indices"}},
			Attrs: []Attr{
				Required[int64]("axis", "the axis to put along"), reduce,
				Optional("include_self", true, "if false, the original element of arr is left out of the reduction wherever a value is written"),
			},
			Outputs: oneOutput(), Exact: true, Infer: inferPutAlongAxis,
		},
		{
			Name: "gather_nd", Doc: "picks a slice of x for each row of index.", Example: "x=" + matrix + " index='int64:[[2,1],[0,0]]'",
			Inputs: []Input{x, index}, Attrs: []Attr{Optional("batch_dims", int64(0), "how many leading axes x and index share; the coordinates in index start after them")},
			Outputs: oneOutput(), Exact: true, Infer: inferGatherND,
			Work: func(c *Call) int { return max(c.Out[0].Len(), c.In[1].Len()) },
		},
		{
			Name: "scatter_nd", Doc: "gives a copy of x with a slice of updates put at each row of index. Several slices for one position are applied in order.",
			Example: "x=" + matrix + " index='int64:[[2],[0]]' updates='[[7,8],[9,10]]'",
			Inputs:  []Input{x, index, {Name: "updates", Doc: "of the shape that gather_nd would give"}}, Attrs: []Attr{reduce},
			Outputs: oneOutput(), Exact: true, Infer: inferScatterND,
		},
		{
			Name: "one_hot", Doc: "gives a row for each id in x, with a 1 at that index and zeros elsewhere.", Example: "x='int64:[2,0]' num_classes=3",
			Inputs: []Input{{Name: "x", Doc: "int32 or int64 ids, from 0"}},
			Attrs: []Attr{
				Required[attr.Scalar]("num_classes", "the length of a row"),
				Optional("dtype", attr.Float32, "the result's dtype"),
			},
			Outputs: oneOutput(), DTypeFrom: "dtype", Exact: true, Infer: inferOneHot,
		},
	}
}

// checkAlongAxis wants the second input to hold places in the first, along the call's axis.
func (c *Call) checkAlongAxis() error {
	arr, indices := c.In[0], c.In[1]
	if err := c.checkIndexDType(1); err != nil || arr.UnknownRank || indices.UnknownRank {
		return err
	}
	along, err := c.resolveRealAxis()
	if err != nil {
		return err
	}
	if err := c.checkRank(1, arr.Rank(), "arr has"); err != nil {
		return err
	}
	for axis, dim := range arr.Dims {
		if axis != along && dim != Unknown && indices.Dims[axis] > dim {
			return Invalidf("indices", "shape %v is longer on axis %d than that of arr, %v", shapeText(indices.Dims), axis, shapeText(arr.Dims))
		}
	}
	return nil
}

func inferTakeAlongAxis(c *Call) error {
	arr, indices := c.In[0], c.In[1]
	if err := c.checkAlongAxis(); err != nil {
		return err
	}
	if indices.UnknownRank {
		return c.giveUnknownRank(arr.DType)
	}
	c.Out[0].derive(arr, arr.DType, indices.Dims...)
	return nil
}

func inferPutAlongAxis(c *Call) error {
	if err := c.checkAlongAxis(); err != nil {
		return err
	}
	return c.describeScatter(c.In[1].Dims)
}

// describeScatter wants the third input to have the given dims, and to combine with the first.
func (c *Call) describeScatter(dims []int) error {
	x, updates, name, reduce := c.In[0], c.In[2], c.Op.Inputs[2].Name, c.Attrs.Text("reduce")
	switch {
	case updates.DType != x.DType:
		return Invalidf(name, "got %v, but %s is %v; cast one of them", updates.DType, c.Op.Inputs[0].Name, x.DType)
	case !c.anyRankUnknown() && !slices.EqualFunc(updates.Dims, dims, dimsAgree):
		return Invalidf(name, "got shape %v; want %v", shapeText(updates.Dims), shapeText(dims))
	case x.DType.IsComplex() && (reduce == "amax" || reduce == "amin"):
		return Invalidf("reduce", "%s is not defined for %v, which has no order", reduce, x.DType)
	}
	return sameAsFirst(c)
}

// pickedDims appends the dims of the slices of x that index names. It gives false if their number is unknown.
func (c *Call) pickedDims(dims []int, batch int) (picked []int, known bool, err error) {
	x, index := c.In[0], c.In[1]
	if err := c.checkIndexDType(1); err != nil || x.UnknownRank || index.UnknownRank {
		return nil, false, err
	}
	last := index.Rank() - 1
	switch {
	case last < 0:
		return nil, false, Invalidf("index", "got a 0-d tensor; want one whose last axis holds a place")
	case batch < 0 || batch > min(last, x.Rank()):
		return nil, false, Invalidf("batch_dims", "got %d; want 0 to %d", batch, min(last, x.Rank()))
	case !slices.EqualFunc(x.Dims[:batch], index.Dims[:batch], dimsAgree):
		return nil, false, Invalidf("index", "got shape %v; want its first %d dims to be those of x, %v", shapeText(index.Dims), batch, shapeText(x.Dims))
	case index.Dims[last] == Unknown:
		return nil, false, nil
	case index.Dims[last] > x.Rank()-batch:
		return nil, false, Invalidf("index", "got shape %v; want a last dim of at most %d, for x of shape %v", shapeText(index.Dims), x.Rank()-batch, shapeText(x.Dims))
	}
	return append(append(dims, index.Dims[:last]...), x.Dims[batch+index.Dims[last]:]...), true, nil
}

func inferGatherND(c *Call) error {
	x := c.In[0]
	dims, known, err := c.pickedDims(new(dimBuffer)[:0], c.Attrs.Int("batch_dims"))
	switch {
	case err != nil:
		return err
	case !known:
		return c.giveUnknownRank(x.DType)
	}
	c.Out[0].derive(x, x.DType, dims...)
	return nil
}

func inferScatterND(c *Call) error {
	dims, known, err := c.pickedDims(new(dimBuffer)[:0], 0)
	switch {
	case err != nil:
		return err
	case !known:
		dims = c.In[2].Dims
	}
	return c.describeScatter(dims)
}

func inferOneHot(c *Call) error {
	x, out, dtype := c.In[0], &c.Out[0], c.Attrs.DType("dtype")
	if err := c.checkIndexDType(0); err != nil {
		return err
	}
	classes, err := sizeOf("num_classes", c.Attrs.Scalar("num_classes"), c.Config)
	switch {
	case err != nil:
		return err
	case x.UnknownRank:
		return c.giveUnknownRank(dtype)
	}
	out.Set(dtype, attr.NCHW, x.Dims...)
	out.Dims, out.LoD = append(out.Dims, classes), x.LoD
	return nil
}

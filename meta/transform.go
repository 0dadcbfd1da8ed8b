package meta

import (
	"slices"

	"github.com/opkit/opkit/attr"
)

// transformOps give the elements of x in another type or order.
func transformOps() []*Op {
	x := []Input{{Name: "x"}}
	return []*Op{
		{
			Name: "cast",
			Doc: "converts x to dtype. A float becomes an integer by truncating and saturating, NaN giving 0; integers narrow by wrapping; " +
				"a complex number gives its real part; any nonzero value becomes true.",
			Example: "x='[1.9,-1.9,300]' dtype=int8",
			Inputs:  x, Attrs: []Attr{Required[attr.DataType]("dtype", "the output's dtype")},
			Outputs: oneOutput(), Exact: true, Elementwise: true,
			Infer: func(c *Call) error {
				c.Out[0].SetLike(c.In[0])
				c.Out[0].DType = c.Attrs.DType("dtype")
				return nil
			},
		},
		{
			Name: "transpose", Doc: "reorders the axes of x.", Example: "x='[[1,2,3],[4,5,6]]' perm=1,0",
			Inputs: x, Attrs: []Attr{Required[attr.IntArray]("perm", "for each axis of the output, the axis of x; negative ones count from the end")},
			Outputs: oneOutput(), Exact: true, Infer: inferTranspose,
		},
		{
			Name: "transfer_layout", Doc: "moves the channel axis of x to suit another layout.", Example: "x='[[[[1,2]],[[3,4]]]]' layout=NHWC",
			Inputs: x, Attrs: []Attr{Required[attr.Layout]("layout", "NCHW or NHWC for rank 4, NCDHW or NDHWC for rank 5")},
			Outputs: oneOutput(), Exact: true, Infer: inferTransferLayout,
		},
	}
}

func inferTranspose(c *Call) error {
	x, out, given := c.In[0], &c.Out[0], AttrAs[attr.IntArray](c.Attrs, "perm")
	perm, rank := given.Values, len(given.Values)
	if !x.UnknownRank && rank != x.Rank() {
		return Invalidf("perm", "%v has %d axes; want %d, one for each dim of %v", attr.Ints(perm...), rank, x.Rank(), *x)
	}
	out.Set(x.DType, x.Layout)
	for range perm {
		out.Dims = append(out.Dims, Unknown)
	}
	if err := out.Check(Config{}); err != nil || given.FromTensor && !c.Runtime {
		return err
	}
	var seen [attr.MaxRank]bool
	for i, axis := range perm {
		if axis < -rank || axis >= rank {
			return Invalidf("perm", "%v has the axis %d; want axes from %d to %d", attr.Ints(perm...), axis, -rank, rank-1)
		}
		if axis = (axis + rank) % rank; seen[axis] {
			return Invalidf("perm", "%v names axis %d twice; want each once", attr.Ints(perm...), axis)
		}
		seen[axis] = true
		if !x.UnknownRank {
			out.Dims[i] = x.Dims[axis]
		}
	}
	if rank > 0 && slices.Min(perm) < 0 {
		plain := make([]int, rank) // the list is the caller's
		for i, axis := range perm {
			plain[i] = (axis + rank) % rank
		}
		c.Attrs.Set("perm", attr.Of(attr.Ints(plain...)))
	}
	return nil
}

// LayoutPerm returns the perm of the transpose that takes a tensor from one
// layout to another, or nil if they are the same or have different ranks.
func LayoutPerm(from, to attr.Layout) []int {
	switch [2]attr.Layout{from, to} {
	case [2]attr.Layout{attr.NCHW, attr.NHWC}:
		return []int{0, 2, 3, 1}
	case [2]attr.Layout{attr.NHWC, attr.NCHW}:
		return []int{0, 3, 1, 2}
	case [2]attr.Layout{attr.NCDHW, attr.NDHWC}:
		return []int{0, 2, 3, 4, 1}
	case [2]attr.Layout{attr.NDHWC, attr.NCDHW}:
		return []int{0, 4, 1, 2, 3}
	}
	return nil
}

func inferTransferLayout(c *Call) error {
	x, out, layout := c.In[0], &c.Out[0], c.Attrs.Layout("layout")
	out.SetLike(x)
	if layout == x.Layout || layout == attr.AnyLayout {
		return nil
	}
	perm := LayoutPerm(x.Layout, layout)
	switch {
	case perm == nil:
		return Invalidf("layout", "%v does not convert to %v; NCHW pairs with NHWC, and NCDHW with NDHWC", x.Layout, layout)
	case !x.UnknownRank && x.Rank() != len(perm):
		return Invalidf("x", "got shape %v; converting %v to %v needs rank %d", attr.Ints(x.Dims...), x.Layout, layout, len(perm))
	}
	out.Layout = layout
	for i := range x.Dims {
		out.Dims[i] = x.Dims[perm[i]]
	}
	return nil
}

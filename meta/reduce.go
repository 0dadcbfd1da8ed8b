package meta

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
)

const reductionExample = "x='[[1,5,3],[4,2,6]]'"

func reductionOps() []*Op {
	summed := Bound{Epsilons: 16, Of: OfTerms}
	sum := reductionOp("sum", AllDTypes, summed, "adds the elements along some axes, pairwise. Integers wrap, and an empty sum is 0.")
	sum.Attrs = append(sum.Attrs, Optional("dtype", attr.Undefined,
		"x is cast to this first; by default it keeps its dtype, but bool and int32 give int64"))
	sum.Infer = inferSum
	mean := reductionOp("mean", Floats|Complexes, summed, "averages the elements along some axes. The mean of no elements is NaN. A sum that overflows gives an infinity, or NaN if parts of it overflow both ways, even where the true mean would fit; float16 and bfloat16 are summed in float32.")
	mean.Infer = func(c *Call) error { return c.reduce(c.In[0].DType, true) }
	return []*Op{
		sum, mean,
		extremeOp("max", "-Inf, or the lowest integer", "gives the largest element along some axes, or NaN if there is one."),
		extremeOp("min", "+Inf, or the highest integer", "gives the smallest element along some axes, or NaN if there is one."),
		argExtremeOp("argmax", "gives the index of the first largest element along an axis. NaN ranks highest."),
		{
			Name:    "topk",
			Doc:     "gives the k largest elements along an axis, and their indices. NaN ranks highest, and ties go to the lower index.",
			Example: reductionExample + " k=2",
			Inputs:  []Input{{Name: "x"}},
			Attrs: []Attr{
				positional(Optional("k", int64(1), "how many to keep, from 1 to the length of the axis")),
				Optional("axis", int64(-1), "the axis to search"),
				Optional("largest", true, "false gives the smallest"),
				Optional("sorted", true, "has no effect: the results are always sorted"),
			},
			Outputs: []Output{{Name: "out", Doc: "the elements"}, {Name: "indices", Doc: "their indices along the axis, as int64"}},
			DTypes:  Reals, Exact: true, Infer: inferTopK,
		},
	}
}

// reductionOp defines a reduction that needs at least one element. With no bound it is exact.
func reductionOp(name string, dtypes DTypeSet, bound Bound, doc string) *Op {
	return &Op{
		Name: name, Doc: doc, Example: reductionExample + " axis=1",
		Inputs: []Input{{Name: "x"}},
		Attrs: []Attr{
			Optional("axis", attr.Ints(), "the axes to reduce; none means all"),
			Optional("keepdim", false, "keep each reduced axis, as a dim of 1"),
		},
		Outputs: oneOutput(), DTypes: dtypes, Exact: bound == Bound{}, Bound: bound,
		Infer: func(c *Call) error { return c.reduce(c.In[0].DType, false) },
	}
}

func extremeOp(name, ofNothing, doc string) *Op {
	op := reductionOp(name, Reals, Bound{}, doc)
	op.Attrs = append(op.Attrs, Optional("allow_empty", false, "an empty axis is no error, and gives "+ofNothing))
	op.Extensions = []Extension{{Name: "allow_empty", Doc: "a reduced axis is empty", Arguments: []string{"allow_empty"}}}
	op.Infer = func(c *Call) error {
		if c.Runtime && c.Attrs.Bool("allow_empty") && c.In[0].Len() > 0 {
			c.Attrs.Set("allow_empty", attr.Of(false)) // so that more kernels can serve
		}
		return c.reduce(c.In[0].DType, c.Attrs.Bool("allow_empty"))
	}
	return op
}

func argExtremeOp(name, doc string) *Op {
	return &Op{
		Name: name, Doc: doc,
		Example: reductionExample + " axis=1",
		Inputs:  []Input{{Name: "x"}},
		Attrs: []Attr{
			positional(Optional("axis", int64(-1), "the axis to search")),
			Optional("keepdims", false, "keep the axis, as a dim of 1"),
			Optional("flatten", false, "search all of x as one row, whatever the axis"),
			Optional("dtype", attr.Int64, "int32 or int64"),
		},
		Outputs: oneOutput(), DTypes: Reals, Exact: true, Infer: inferArgmax,
	}
}

func inferSum(c *Call) error {
	dtype := c.Attrs.DType("dtype")
	if dtype == attr.Undefined {
		if dtype = c.In[0].DType; dtype == attr.Bool || dtype == attr.Int32 {
			dtype = attr.Int64
		}
		c.Attrs.Set("dtype", attr.Of(dtype))
	}
	if !Numbers.Has(dtype) {
		return Invalidf("dtype", "got %v; want one of %v", dtype, Numbers)
	}
	return c.reduce(dtype, true)
}

// reduce describes a reduction, and lists its axes in rising order.
func (c *Call) reduce(dtype attr.DataType, mayBeEmpty bool) error {
	x := c.In[0]
	if x.UnknownRank {
		return c.giveUnknownRank(dtype)
	}
	count, keep := len(c.Attrs.Ints("axis")), c.Attrs.Bool("keepdim")
	if c.pending("axis") && count > 0 {
		rank := x.Rank()
		if !keep {
			rank = max(rank-count, 0)
		}
		c.Out[0].derive(x, dtype, slices.Repeat([]int{Unknown}, rank)...)
		return nil
	}
	marked, err := c.markAxes("axis", x.Rank())
	if err != nil {
		return err
	}
	axes, dims := new(dimBuffer)[:0], new(dimBuffer)[:0]
	for axis, dim := range x.Dims {
		if count > 0 && !marked[axis] {
			dims = append(dims, dim)
			continue
		}
		if dim == 0 && !mayBeEmpty {
			return emptyAxisError(x, axis)
		}
		if axes = append(axes, axis); keep {
			dims = append(dims, 1)
		}
	}
	c.storeInts("axis", axes...)
	c.Out[0].derive(x, dtype, dims...)
	return nil
}

func emptyAxisError(x *Tensor, axis int) error {
	return Invalidf("x", "axis %d of shape %v is empty; want at least one element to choose from", axis, shapeText(x.Dims))
}

func inferArgmax(c *Call) error {
	x, dtype := c.In[0], c.Attrs.DType("dtype")
	if dtype != attr.Int32 && dtype != attr.Int64 {
		return Invalidf("dtype", "got %v; want int32 or int64", dtype)
	}
	if x.UnknownRank {
		return c.giveUnknownRank(dtype)
	}
	searched, err := c.resolveAxis("axis", x.Rank())
	if err != nil {
		return err
	}
	dims, length := new(dimBuffer)[:0], 1
	for axis, dim := range x.Dims {
		if axis != searched && !c.Attrs.Bool("flatten") {
			dims = append(dims, dim)
			continue
		}
		if dim == 0 {
			return emptyAxisError(x, axis)
		}
		if length *= max(dim, 1); c.Attrs.Bool("keepdims") {
			dims = append(dims, 1)
		}
	}
	if dtype == attr.Int32 && length-1 > math.MaxInt32 {
		return Invalidf("dtype", "int32 cannot index %d elements; want int64", length)
	}
	c.Out[0].derive(x, dtype, dims...)
	return nil
}

func inferTopK(c *Call) error {
	x, values, indices := c.In[0], &c.Out[0], &c.Out[1]
	k, length := c.Attrs.Int("k"), 1
	if k < 1 {
		return Invalidf("k", "got %d; want 1 or more", k)
	}
	values.SetLike(x)
	values.LoD = nil
	if !x.UnknownRank {
		axis, err := c.resolveAxis("axis", x.Rank())
		if err != nil {
			return err
		}
		if x.Rank() > 0 {
			length, values.Dims[axis] = x.Dims[axis], k
		}
		if length != Unknown && k > length {
			return Invalidf("k", "got %d; want at most %d, the length of axis %d of shape %v", k, length, axis, shapeText(x.Dims))
		}
	}
	indices.SetLike(values)
	indices.DType = attr.Int64
	return nil
}

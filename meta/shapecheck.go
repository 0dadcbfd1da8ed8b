package meta

import (
	"math"
	"math/bits"
	"slices"

	"github.com/opkit/opkit/attr"
)

// dimBuffer has room for the dims of any tensor, so that inference need not allocate.
type dimBuffer [attr.MaxRank]int

// sameAsFirst is the Infer of an op whose output is described like its first input.
func sameAsFirst(c *Call) error {
	c.Out[0].SetLike(c.In[0])
	return nil
}

// derive describes a tensor computed from x. A layout names axes, so it is kept only with the rank.
func (t *Tensor) derive(x *Tensor, dtype attr.DataType, dims ...int) {
	layout := attr.NCHW
	if len(dims) == x.Rank() {
		layout = x.Layout
	}
	t.Set(dtype, layout, dims...)
}

// anyRankUnknown reports whether the rank of any input is unknown.
func (c *Call) anyRankUnknown() bool {
	return slices.ContainsFunc(c.In, func(t *Tensor) bool { return t != nil && t.UnknownRank })
}

// giveUnknownRank describes every output by its dtype alone.
func (c *Call) giveUnknownRank(dtype attr.DataType) error {
	for i := range c.Out {
		c.Out[i] = Tensor{DType: dtype, UnknownRank: true}
	}
	return nil
}

// pending reports whether an IntArray attribute is a stand-in for what a tensor will hold.
func (c *Call) pending(name string) bool {
	return !c.Runtime && AttrAs[attr.IntArray](c.Attrs, name).FromTensor
}

// checkSameDType wants every input to have the dtype of the first.
func (c *Call) checkSameDType() error {
	for i, t := range c.In {
		if t != nil && t.DType != c.In[0].DType {
			return Invalidf(c.Op.InputAt(i).Name, "got %v, but %s is %v; cast one of them", t.DType, c.Op.Inputs[0].Name, c.In[0].DType)
		}
	}
	return nil
}

// checkRank wants input i to have the given rank. The form names its axes.
func (c *Call) checkRank(i, rank int, form string) error {
	if t := c.In[i]; t.Rank() != rank {
		return Invalidf(c.Op.InputAt(i).Name, "got shape %v; want rank %d, as %s", shapeText(t.Dims), rank, form)
	}
	return nil
}

// checkVector wants input i, if present, to hold one value for each of n things.
func (c *Call) checkVector(i, n int, each string) error {
	if t := c.In[i]; t != nil && !t.UnknownRank && (t.Rank() != 1 || !dimsAgree(t.Dims[0], n)) {
		return Invalidf(c.Op.InputAt(i).Name, "got shape %v; want [%d], one value for each %s", shapeText(t.Dims), n, each)
	}
	return nil
}

// shapeText prints dims without letting them escape to the heap.
func shapeText(dims []int) string { return attr.Ints(slices.Clone(dims)...).String() }

// dimsAgree reports whether two dims are equal, or may turn out to be.
func dimsAgree(a, b int) bool { return a == b || a == Unknown || b == Unknown }

// wrapAxis counts a negative axis from the end. A 0-d tensor counts as having one axis.
func wrapAxis(arg string, axis, rank int) (int, error) {
	n := max(rank, 1)
	if axis < -n || axis >= n {
		return 0, Invalidf(arg, "axis %d is out of range for rank %d; want %d to %d", axis, rank, -n, n-1)
	}
	return (axis + n) % n, nil
}

// resolveAxis makes the named attribute an axis that is not negative, and returns it.
func (c *Call) resolveAxis(name string, rank int) (int, error) {
	axis, err := wrapAxis(name, c.Attrs.Int(name), rank)
	if err == nil {
		c.Attrs.Set(name, attr.Of(int64(axis)))
	}
	return axis, err
}

// markAxes reads the named attribute as a set of axes.
func (c *Call) markAxes(name string, rank int) (marked [attr.MaxRank]bool, err error) {
	for _, given := range c.Attrs.Ints(name) {
		axis, err := wrapAxis(name, given, rank)
		if err != nil {
			return marked, err
		}
		if marked[axis] {
			return marked, Invalidf(name, "%v names axis %d twice", shapeText(c.Attrs.Ints(name)), axis)
		}
		marked[axis] = true
	}
	return marked, nil
}

// storeInts replaces an IntArray attribute, allocating only if that changes it.
func (c *Call) storeInts(name string, values ...int) {
	if !slices.Equal(c.Attrs.Ints(name), values) {
		c.Attrs.Set(name, attr.Of(attr.Ints(slices.Clone(values)...)))
	}
}

// cappedProduct multiplies sizes, stopping at the largest int.
func cappedProduct(sizes ...int) int {
	product := uint64(1)
	for _, size := range sizes {
		high, low := bits.Mul64(product, uint64(size))
		if product = low; high != 0 || low > math.MaxInt {
			product = math.MaxInt
		}
	}
	return int(product)
}

// outputWork is the Work of an op that reads only what it copies.
func outputWork(c *Call) int { return c.Out[0].Len() }

// dimsOf returns the dims of input i, which must have the given rank if it has one. The form names its axes.
func (c *Call) dimsOf(i, rank int, form string) ([]int, error) {
	if t := c.In[i]; t == nil || t.UnknownRank {
		return slices.Repeat([]int{Unknown}, rank), nil
	}
	return c.In[i].Dims, c.checkRank(i, rank, form)
}

// checkDims wants input i, if present, to have the given dims. The form names its axes.
func (c *Call) checkDims(i int, form string, dims ...int) error {
	if t := c.In[i]; t != nil && !t.UnknownRank && !slices.EqualFunc(t.Dims, dims, dimsAgree) {
		return Invalidf(c.Op.InputAt(i).Name, "got shape %v; want %v, as %s", shapeText(t.Dims), shapeText(dims), form)
	}
	return nil
}

// checkDTypeOf wants the given inputs, where present, to have the dtype of input like.
func (c *Call) checkDTypeOf(like int, inputs ...int) error {
	for _, i := range inputs {
		if t, want := c.In[i], c.In[like].DType; t != nil && t.DType != want {
			return Invalidf(c.Op.Inputs[i].Name, "got %v, but %s is %v; cast one of them", t.DType, c.Op.Inputs[like].Name, want)
		}
	}
	return nil
}

// timesKnown multiplies a dim that may be Unknown.
func timesKnown(dim, factor int) int {
	if dim == Unknown {
		return Unknown
	}
	return cappedProduct(dim, factor)
}

// sameAlong describes an output like the first input, and resolves the named axis.
func (c *Call) sameAlong(axis string) (err error) {
	if c.Out[0].SetLike(c.In[0]); !c.anyRankUnknown() {
		_, err = c.resolveAxis(axis, c.In[0].Rank())
	}
	return err
}

package meta

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
)

func shapeOps() []*Op {
	const matrix = "x='[[1,2,3],[4,5,6]]'"
	x := []Input{{Name: "x"}}
	return []*Op{
		{
			Name: "reshape", Doc: "gives the elements of x another shape, sharing their memory.", Example: matrix + " shape=3,-1",
			Inputs: x,
			Attrs: []Attr{
				Required[attr.IntArray]("shape", "one dim may be -1, and is then inferred; a 0 copies the dim of x at the same position"),
				Optional("allow_zero", false, "a 0 in shape is a dim of 0, and copies nothing"),
			},
			Extensions: []Extension{{Name: "allow_zero", Doc: "a 0 in shape is a dim of 0", Arguments: []string{"allow_zero"}}},
			Outputs:    oneOutput(), Exact: true, View: true, Infer: inferReshape,
		},
		{
			Name: "expand", Doc: "repeats x along its dims of 1, and along new dims in front.", Example: "x='[1,2,3]' shape=2,-1",
			Inputs: x, Attrs: []Attr{Required[attr.IntArray]("shape", "the result's shape, in which -1 keeps a dim of x")},
			Outputs: oneOutput(), Exact: true, Infer: inferExpand,
		},
		{
			Name: "concat", Doc: "joins tensors along an axis.", Example: matrix + " x='[[7,8,9]]'",
			Inputs:  []Input{{Name: "x", Doc: "of one dtype, and of one shape but for the axis", List: true}},
			Attrs:   []Attr{Optional("axis", int64(0), "the axis to join along")},
			Outputs: oneOutput(), Exact: true, Infer: inferConcat,
		},
		{
			Name: "split", Doc: "cuts x into parts along an axis.", Example: matrix + " sections=1,-1 axis=1",
			Inputs: x,
			Attrs: []Attr{
				Required[attr.IntArray]("sections", "the length of each part; one may be -1, and is then inferred"),
				positional(Optional("axis", int64(0), "the axis to cut")),
			},
			Outputs: []Output{{Name: "out", List: true}}, Exact: true, Infer: inferSplit,
		},
	}
}

func inferReshape(c *Call) error {
	x, out, shape := c.In[0], &c.Out[0], c.Attrs.Ints("shape")
	out.derive(x, x.DType, shape...)
	if c.pending("shape") {
		forgetDims(out)
		return nil
	}
	// Copied dims are left out of both counts, so that unknown ones cancel.
	rest := new(dimBuffer)[:0]
	rest = append(rest, x.Dims...)
	free, given, allowZero := -1, 1, c.Attrs.Bool("allow_zero")
	for i, dim := range shape {
		switch {
		case dim > 0, dim == 0 && allowZero:
			given = cappedProduct(given, dim)
		case dim == -1 && free < 0:
			free = i
		case dim < 0:
			return Invalidf("shape", "got %v; want no negative dim but a single -1", shapeText(shape))
		case x.UnknownRank:
			out.Dims[i] = Unknown
		case i >= x.Rank():
			return Invalidf("shape", "the 0 in %v copies dim %d of x, which has shape %v", shapeText(shape), i, shapeText(x.Dims))
		default:
			out.Dims[i], rest[i] = x.Dims[i], 1
		}
	}
	switch count := Product(rest); {
	case free >= 0 && given == 0:
		return Invalidf("shape", "got %v; want no -1 beside a dim of 0, since any length would fit", shapeText(shape))
	case x.UnknownRank || count == Unknown:
	case free >= 0 && count%given == 0:
		out.Dims[free] = count / given
	case free >= 0, count != given && (allowZero || !slices.Contains(out.Dims, 0)):
		return Invalidf("shape", "%v does not hold the elements of shape %v", shapeText(shape), shapeText(x.Dims))
	}
	if x.LoD != nil && out.Rank() > 0 && out.Dims[0] == x.Dims[0] {
		out.LoD = x.LoD
	}
	return nil
}

// forgetDims keeps only the rank of t.
func forgetDims(t *Tensor) {
	for i := range t.Dims {
		t.Dims[i] = Unknown
	}
}

func inferExpand(c *Call) error {
	x, out, shape := c.In[0], &c.Out[0], c.Attrs.Ints("shape")
	out.derive(x, x.DType, shape...)
	added := len(shape) - x.Rank()
	if c.pending("shape") {
		forgetDims(out)
		for i, dim := range x.Dims {
			if dim != 1 && added >= 0 {
				out.Dims[added+i] = dim
			}
		}
		return nil
	}
	for i, dim := range shape {
		switch {
		case dim == -1 && i >= added && added >= 0:
			out.Dims[i] = x.Dims[i-added]
		case dim < -1, dim == -1 && i < added && !x.UnknownRank:
			return Invalidf("shape", "got %v; want dims of 0 or more, and -1 only where x, of shape %v, has a dim", shapeText(shape), shapeText(x.Dims))
		}
	}
	if !expandsTo(x.Dims, out.Dims) {
		return Invalidf("shape", "shape %v does not expand to %v: counted from the last, each dim must stay or be 1", shapeText(x.Dims), shapeText(shape))
	}
	return nil
}

// resolveRealAxis is resolveAxis for an op that cannot take a 0-d first input.
func (c *Call) resolveRealAxis() (int, error) {
	if c.In[0].Rank() == 0 {
		return 0, Invalidf(c.Op.Inputs[0].Name, "got a 0-d tensor; want one with an axis")
	}
	return c.resolveAxis("axis", c.In[0].Rank())
}

func inferConcat(c *Call) error {
	first, out := c.In[0], &c.Out[0]
	if err := c.checkSameDType(); err != nil {
		return err
	}
	if c.anyRankUnknown() {
		return c.giveUnknownRank(first.DType)
	}
	axis, err := c.resolveRealAxis()
	if err != nil {
		return err
	}
	out.derive(first, first.DType, first.Dims...)
	length := first.Dims[axis]
	for n, t := range c.In[1:] {
		out.Dims[axis] = Unknown
		if !slices.EqualFunc(out.Dims, t.Dims, dimsAgree) {
			return Invalidf("x", "tensor %d has shape %v and the first has %v; want them to differ only on axis %d",
				n+1, shapeText(t.Dims), shapeText(first.Dims), axis)
		}
		for i, dim := range t.Dims {
			out.Dims[i] = max(out.Dims[i], dim)
		}
		switch dim := t.Dims[axis]; {
		case length == Unknown || dim == Unknown:
			length = Unknown
		case dim > math.MaxInt-length:
			return Invalidf("x", "the joined axis is too long: its size overflows 64 bits")
		default:
			length += dim
		}
	}
	out.Dims[axis] = length
	return nil
}

func inferSplit(c *Call) error {
	x, sections := c.In[0], c.Attrs.Ints("sections")
	if len(sections) == 0 {
		return Invalidf("sections", "got none; want the length of each part")
	}
	if c.SetOutputCount(len(sections)); x.UnknownRank {
		return c.giveUnknownRank(x.DType)
	}
	axis, err := c.resolveRealAxis()
	if err != nil {
		return err
	}
	pending := c.pending("sections")
	if !pending {
		if sections, err = resolveSections(sections, x.Dims[axis]); err != nil {
			return err
		}
		c.storeInts("sections", sections...)
	}
	for i, length := range sections {
		if pending {
			length = Unknown
		}
		c.Out[i].derive(x, x.DType, x.Dims...)
		c.Out[i].Dims[axis] = length
	}
	return nil
}

// resolveSections replaces a -1 by what the other sections leave of length, if that is known.
func resolveSections(sections []int, length int) ([]int, error) {
	free, total := -1, 0
	for i, section := range sections {
		switch {
		case section == -1 && free < 0:
			free = i
		case section < 0 || section > math.MaxInt-total:
			return nil, Invalidf("sections", "got %v; want lengths within the axis, and at most one -1", shapeText(sections))
		default:
			total += section
		}
	}
	switch {
	case length == Unknown:
	case total > length, total < length && free < 0:
		return nil, Invalidf("sections", "%v add up to %d; want %d, the length of the axis", shapeText(sections), total, length)
	case free >= 0:
		sections = slices.Clone(sections)
		sections[free] = length - total
	}
	return sections, nil
}

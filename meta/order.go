package meta

import (
	"math"
	"math/bits"
	"slices"

	"github.com/opkit/opkit/attr"
)

//opgen:spell ArgSort NonZero

// orderOps sort and search. Those that cannot know beforehand how much they will
// find give outputs of the largest possible size, and say how much of them counts.
func orderOps() []*Op {
	const ordered = Reals | 1<<attr.Bool
	found := Output{Name: "found", Doc: "int64 [1]: the number of results; the other outputs have the largest possible size, and are padded with zeros"}
	return []*Op{
		{
			Name: "argsort", Doc: "sorts x along an axis, and gives the indices too. NaN ranks highest, and equal elements keep their order.",
			Example: "x='[[3,1,2],[5,6,4]]'",
			Inputs:  []Input{{Name: "x"}},
			Attrs:   []Attr{Optional("axis", int64(-1), "the axis to sort along"), Optional("descending", false, "put the largest first")},
			Outputs: []Output{{Name: "out", Doc: "the elements"}, {Name: "indices", Doc: "their indices along the axis, as int64"}},
			DTypes:  ordered, Exact: true, Infer: inferArgsort, Work: sortWork,
		},
		{
			Name: "nonzero", Doc: "lists the coordinates of the elements that are not zero, in row-major order, and says how many it found.",
			Example: "condition='[[0,7],[3,0]]'",
			Inputs:  []Input{{Name: "condition"}},
			Outputs: []Output{{Name: "out", Doc: "int64 [elements, rank]"}, found},
			Exact:   true, Infer: inferNonzero,
		},
		{
			Name: "unique", Doc: "lists the distinct elements of x, or its distinct slices along an axis, and says how many it found. NaNs count as equal, and rank highest.",
			Example: "x='[3,1,3,2,1]'",
			Inputs:  []Input{{Name: "x"}},
			Attrs: []Attr{
				Optional("axis", attr.Ints(), "the axis whose slices are compared; none means single elements"),
				Optional("sorted", true, "false lists them in the order in which they first appear"),
			},
			Outputs: []Output{
				{Name: "out", Doc: "the distinct ones"},
				{Name: "indices", Doc: "where each first appears in x, as int64"},
				{Name: "inverse", Doc: "the index in out of each element or slice of x, as int64"},
				{Name: "counts", Doc: "how often each appears, as int64"},
				found,
			},
			DTypes: ordered, Exact: true, Infer: inferUnique, Work: sortWork,
		},
		{
			Name:    "non_max_suppression",
			Doc:     "picks boxes for each image and class, the best score first, leaving out those that overlap one already picked, and says how many it found. Ties go to the lower index.",
			Example: "boxes='[[[0,0,2,2],[0,0,2,3],[5,5,6,6]]]' scores='[[[0.8,0.9,0.7]]]' max_per_class=3 iou_threshold=0.5",
			Inputs: []Input{
				{Name: "boxes", Doc: "[images, boxes, 4]: two opposite corners of each"},
				{Name: "scores", Doc: "[images, classes, boxes]"},
			},
			Attrs: []Attr{
				Required[attr.Scalar]("max_per_class", "the most boxes to pick for one class of one image"),
				Required[attr.Scalar]("iou_threshold", "boxes overlap if their intersection is more than this fraction of their union"),
				Optional("score_threshold", attr.ScalarOf(math.Inf(-1)), "only a higher score can be picked"),
				Optional("centered", false, "a box is its center, then its width and height"),
			},
			Outputs: []Output{{Name: "out", Doc: "int64 rows of image, class and box"}, found},
			DTypes:  Floats, Exact: true, Infer: inferNonMaxSuppression,
			Work: func(c *Call) int { return cappedProduct(c.Out[0].Dims[0], c.In[0].Dims[1]) },
		},
	}
}

func sortWork(c *Call) int {
	n := c.In[0].Len()
	return cappedProduct(n, bits.Len(uint(n)))
}

func inferArgsort(c *Call) error {
	x, values, indices := c.In[0], &c.Out[0], &c.Out[1]
	values.SetLike(x)
	values.LoD = nil
	indices.SetLike(values)
	if indices.DType = attr.Int64; x.UnknownRank {
		return nil
	}
	_, err := c.resolveAxis("axis", x.Rank())
	return err
}

func inferNonzero(c *Call) error {
	x, rank := c.In[0], c.In[0].Rank()
	if x.UnknownRank {
		rank = Unknown
	}
	c.Out[0].Set(attr.Int64, attr.NCHW, x.Len(), rank)
	c.Out[1].Set(attr.Int64, attr.NCHW, 1)
	return nil
}

func inferUnique(c *Call) error {
	x, out, axes := c.In[0], &c.Out[0], c.Attrs.Ints("axis")
	out.SetLike(x)
	out.LoD = nil
	length := Unknown
	switch {
	case len(axes) > 1:
		return Invalidf("axis", "got %v; want one axis or none", shapeText(axes))
	case len(axes) == 0:
		length = x.Len()
		out.derive(x, x.DType, length)
	case x.UnknownRank || c.pending("axis"):
	case x.Rank() == 0:
		return Invalidf("x", "got a 0-d tensor; want one with an axis")
	default:
		axis, err := wrapAxis("axis", axes[0], x.Rank())
		if err != nil {
			return err
		}
		c.storeInts("axis", axis)
		length = x.Dims[axis]
	}
	for i, dim := range [...]int{length, length, length, 1} {
		c.Out[1+i].Set(attr.Int64, attr.NCHW, dim)
	}
	return nil
}

func inferNonMaxSuppression(c *Call) error {
	if err := c.checkSameDType(); err != nil {
		return err
	}
	for _, name := range [...]string{"iou_threshold", "score_threshold"} {
		if err := c.fitScalar(name, attr.Float64); err != nil {
			return err
		}
	}
	if s := c.Attrs.Scalar("iou_threshold"); !c.defers(s) && !(s.Float() >= 0 && s.Float() <= 1) {
		return Invalidf("iou_threshold", "got %v; want 0 to 1", s.Float())
	}
	most, err := sizeOf("max_per_class", c.Attrs.Scalar("max_per_class"), c.Config)
	if err != nil {
		return err
	}
	rows := Unknown
	if !c.anyRankUnknown() {
		if err := c.checkRank(1, 3, "[images, classes, boxes]"); err != nil {
			return err
		}
		boxes, scores := c.In[0].Dims, c.In[1].Dims
		if !slices.EqualFunc(boxes, []int{scores[0], scores[2], 4}, dimsAgree) {
			return Invalidf("boxes", "got shape %v; want [%d,%d,4], for scores of shape %v", shapeText(boxes), scores[0], scores[2], shapeText(scores))
		}
		rows = Product([]int{scores[0], scores[1], min(most, scores[2])})
	}
	c.Out[0].Set(attr.Int64, attr.NCHW, rows, 3)
	c.Out[1].Set(attr.Int64, attr.NCHW, 1)
	return nil
}

package meta

import (
	"cmp"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
)

func resampleOps() []*Op {
	const image = "x='[[[[1,2],[3,4]]]]'"
	return []*Op{
		{
			Name: "interpolate",
			Doc: "resizes some axes of x. Give out_size, scale or both. Positions outside x read the nearest edge element. " +
				"As in PyTorch and ONNX Runtime, nearest works out positions in float32, on axes of up to a million elements.",
			Example: image + " out_size=4,4 interp_method=linear",
			Inputs:  []Input{{Name: "x", Doc: "linear and cubic need floats"}},
			Attrs: []Attr{
				Optional("out_size", attr.Ints(), "the new length of each axis; by default the old one times scale, rounded down"),
				Optional("scale", []float64{}, "the ratio of new to old positions on each axis; by default that of the lengths"),
				Optional("axes", attr.Ints(), "the axes to resize; by default the last ones"),
				choiceAttr("interp_method", "how many neighbours count along each axis: 1, 2 or 4", "nearest", "linear", "cubic"),
				choiceAttr("coordinate_mode", "where output element i lies in x. half_pixel: (i + 0.5)/scale - 0.5. pytorch_half_pixel: the same, but 0 if there is one element. "+
					"half_pixel_symmetric: the same, moved so that the centres coincide. asymmetric: i/scale. asymmetric_centres: (i + 0.5)/scale. "+
					"align_corners: the first and last elements of x and the output coincide. crop: the output's first and last elements lie at the ends of roi",
					"half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "asymmetric", "asymmetric_centres", "align_corners", "crop"),
				choiceAttr("nearest_mode", "how nearest rounds a position", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
				Optional("cubic_coefficient", -0.75, "the slope of the cubic filter at a distance of 1"),
				Optional("antialias", false, "when shrinking, widen the linear or cubic filter by 1/scale"),
				Optional("exclude_outside", false, "give no weight to neighbours beyond the edges, and more to the rest"),
				Optional("roi", []float64{}, "for crop: the start on every axis and then the end on every one, where 0 is the first element and 1 the last"),
				Optional("extrapolation_value", 0.0, "for crop: the result at positions outside x, cast to its dtype"),
			},
			Outputs: oneOutput(), Bound: Bound{Epsilons: 32, Of: OfLargestResult},
			Infer: inferInterpolate, Work: interpolateWork,
		},
		{
			Name:    "grid_sample",
			Doc:     "reads images of 1 to 3 spatial axes at the positions in grid. A position that is not finite gives NaN.",
			Example: image + " grid='[[[[0,0],[1,-1]]]]'",
			Inputs: []Input{
				{Name: "x", Doc: "[batch, channels, size...]"},
				{Name: "grid", Doc: "[batch, output's size..., spatial axes]: coordinates from -1 to 1, in the reverse order of the spatial axes of x"},
			},
			Attrs: []Attr{
				choiceAttr("mode", "how to read between pixels, for any number of axes; nearest rounds ties to even", "bilinear", "nearest", "bicubic"),
				choiceAttr("padding_mode", "what lies outside the image", "zeros", "border", "reflection"),
				Optional("align_corners", true, "-1 and 1 are the centres of the outermost pixels, and not their outer edges"),
			},
			Outputs: oneOutput(), DTypes: Floats, Bound: Bound{Epsilons: 32, Of: OfLargestResult},
			Infer: inferGridSample,
			Work: func(c *Call) int {
				return cappedProduct(c.Out[0].Len(), 1<<(neighbourBits(c.Attrs.Text("mode"))*(c.In[0].Rank()-2)))
			},
		},
		{
			Name:    "roi_align",
			Doc:     "cuts each box into bins, and pools bilinear samples of an image in each bin. A box that is not finite is an error.",
			Example: image + " boxes='[[0,0,2,2]]' pooled_height=1 pooled_width=2",
			Inputs: []Input{
				{Name: "x", Doc: "[batch, channels, height, width]"},
				{Name: "boxes", Doc: "[boxes, 4], each as left, top, right, bottom"},
				{Name: "boxes_num", Doc: "int32 or int64: how many of the boxes belong to each image in turn", Optional: true},
				{Name: "batch_indices", Doc: "int32 or int64: the image of each box, as an alternative to boxes_num. With neither, all boxes are in the first image", Optional: true},
			},
			Attrs: []Attr{
				Optional("pooled_height", int64(1), "the bins down a box"),
				Optional("pooled_width", int64(1), "the bins across a box"),
				Optional("spatial_scale", 1.0, "multiplies the boxes, to give pixels of x"),
				Optional("sampling_ratio", int64(-1), "the samples along each side of a bin, up to 1024; 0 or less takes one for each pixel"),
				Optional("aligned", false, "move the boxes back by half a pixel; without it, a box is at least one pixel each way"),
				choiceAttr("mode", "max takes the largest of the samples' four weighted terms, as ONNX does", "avg", "max"),
			},
			Outputs: oneOutput(), DTypes: Floats, Bound: Bound{Epsilons: 64, Of: OfLargestResult},
			Infer: inferRoiAlign,
			Work: func(c *Call) int {
				samples := max(c.Attrs.Int("sampling_ratio"), 2)
				return cappedProduct(c.Out[0].Len(), 4*samples*samples)
			},
		},
	}
}

// neighbourBits is the binary logarithm of how many elements along an axis a method reads.
func neighbourBits(method string) int {
	return map[string]int{"linear": 1, "bilinear": 1, "cubic": 2, "bicubic": 2}[method]
}

// inferInterpolate gives kernels the axes, none of them negative. They find the lengths in the output.
func inferInterpolate(c *Call) error {
	x, sizes, scales := c.In[0], c.Attrs.Ints("out_size"), AttrAs[[]float64](c.Attrs, "scale")
	count := max(len(sizes), len(scales))
	if err := c.checkInterpolation(count, len(sizes), scales); err != nil {
		return err
	}
	if x.UnknownRank {
		return c.giveUnknownRank(x.DType)
	}
	out := &c.Out[0]
	if c.pending("axes") {
		out.Set(x.DType, x.Layout, slices.Repeat([]int{Unknown}, x.Rank())...)
		return nil
	}
	axes, err := c.resizedAxes(count)
	if err != nil {
		return err
	}
	out.Set(x.DType, x.Layout, x.Dims...)
	for i, axis := range axes {
		switch from := x.Dims[axis]; {
		case c.pending("out_size") && len(sizes) > 0, len(sizes) == 0 && from == Unknown:
			out.Dims[axis] = Unknown
		case len(sizes) == 0:
			out.Dims[axis] = scaledLength(from, scales[i])
		case sizes[i] < 0:
			return Invalidf("out_size", "got %v; want lengths of 0 or more", shapeText(sizes))
		case sizes[i] > 0 && from == 0:
			return Invalidf("out_size", "got %v, but axis %d of x is empty", shapeText(sizes), axis)
		default:
			out.Dims[axis] = sizes[i]
		}
	}
	return nil
}

// scaledLength rounds the product to float32 first where that is exact enough, so that 10 times 0.7 is 7.
func scaledLength(length int, scale float64) int {
	product := float64(length) * scale
	if product < 1<<23 {
		return int(float32(product))
	}
	return int(min(product, 1<<62))
}

func (c *Call) checkInterpolation(count, sizes int, scales []float64) error {
	const leastScale = 1e-12
	notFinite := func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat32) }
	method, roi := c.Attrs.Text("interp_method"), AttrAs[[]float64](c.Attrs, "roi")
	switch {
	case count == 0:
		return Invalidf("", "neither out_size nor scale is given")
	case sizes > 0 && len(scales) > 0 && sizes != len(scales):
		return Invalidf("scale", "got %d values; want %d, as out_size has", len(scales), sizes)
	case slices.ContainsFunc(scales, func(v float64) bool { return v < leastScale || notFinite(v) }):
		return Invalidf("scale", "got %v; want finite numbers of %g or more", scales, leastScale)
	case method != "nearest" && !c.In[0].DType.IsFloat():
		return Invalidf("interp_method", "got %s; want nearest, as x is %v", method, c.In[0].DType)
	case notFinite(c.Attrs.Float("cubic_coefficient")):
		return Invalidf("cubic_coefficient", "got %v; want a finite number", c.Attrs.Float("cubic_coefficient"))
	case c.Attrs.Text("coordinate_mode") == "crop" && (len(roi) != 2*count || slices.ContainsFunc(roi, notFinite)):
		return Invalidf("roi", "got %v; want %d finite numbers, two for each resized axis", roi, 2*count)
	}
	return nil
}

func (c *Call) resizedAxes(count int) ([]int, error) {
	rank, axes := c.In[0].Rank(), slices.Clone(c.Attrs.Ints("axes"))
	if count > rank {
		return nil, Invalidf("", "%d axes are to be resized, but x has shape %v", count, shapeText(c.In[0].Dims))
	}
	if len(axes) == 0 {
		for axis := rank - count; axis < rank; axis++ {
			axes = append(axes, axis)
		}
	}
	if len(axes) != count {
		return nil, Invalidf("axes", "got %v; want %d axes, one for each size or scale", shapeText(axes), count)
	}
	if _, err := c.markAxes("axes", rank); err != nil {
		return nil, err
	}
	for i, axis := range axes {
		axes[i] = (axis + rank) % rank
	}
	c.storeInts("axes", axes...)
	return axes, nil
}

func interpolateWork(c *Call) int {
	bits, work := neighbourBits(c.Attrs.Text("interp_method")), c.Out[0].Len()
	if bits > 0 {
		work = max(work, c.In[0].Len())
	}
	for axis, dim := range c.In[0].Dims {
		if dim != c.Out[0].Dims[axis] {
			work = cappedProduct(work, 1<<bits)
		}
	}
	return work
}

func inferGridSample(c *Call) error {
	if err := c.checkSameDType(); err != nil {
		return err
	}
	x := c.In[0]
	if x.UnknownRank {
		return c.giveUnknownRank(x.DType)
	}
	axes := x.Rank() - 2
	if axes < 1 || axes > 3 || slices.Contains(x.Dims[2:], 0) {
		return Invalidf("x", "got shape %v; want [batch, channels, size...] with 1 to 3 spatial axes, none of them empty", shapeText(x.Dims))
	}
	const form = "[batch, output's size..., spatial axes]"
	grid, err := c.dimsOf(1, x.Rank(), form)
	if err != nil {
		return err
	}
	size := grid[1 : axes+1]
	c.Out[0].Set(x.DType, attr.NCHW, append([]int{max(x.Dims[0], grid[0]), x.Dims[1]}, size...)...)
	return c.checkDims(1, form, slices.Concat(x.Dims[:1], size, []int{axes})...)
}

func inferRoiAlign(c *Call) error {
	const mostSamples = 1024
	x, err := c.dimsOf(0, 4, "[batch, channels, height, width]")
	if err != nil {
		return err
	}
	boxes, err := c.dimsOf(1, 2, "[boxes, 4]")
	if err != nil {
		return err
	}
	height, width := c.Attrs.Int("pooled_height"), c.Attrs.Int("pooled_width")
	switch {
	case x[2] == 0 || x[3] == 0:
		return Invalidf("x", "got shape %v; want a height and width of 1 or more", shapeText(x))
	case height < 1 || width < 1:
		return Invalidf("", "pooled_height and pooled_width are %d and %d; want 1 or more", height, width)
	case c.Attrs.Int("sampling_ratio") > mostSamples:
		return Invalidf("sampling_ratio", "got %d; want at most %d", c.Attrs.Int("sampling_ratio"), mostSamples)
	case c.In[2] != nil && c.In[3] != nil:
		return Invalidf("batch_indices", "boxes_num is given too; want one of them")
	}
	for i := 2; i < 4; i++ {
		if c.In[i] != nil {
			err = c.checkIndexDType(i)
		}
	}
	c.Out[0].Set(c.In[0].DType, attr.NCHW, boxes[0], x[1], height, width)
	return cmp.Or(err, c.checkDTypeOf(0, 1), c.checkDims(1, "[boxes, 4]", boxes[0], 4), c.checkVector(2, x[0], "image"), c.checkVector(3, boxes[0], "box"))
}

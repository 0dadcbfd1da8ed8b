package meta

import (
	"math"

	"github.com/opkit/opkit/attr"
)

func convOps() []*Op {
	strides := Optional("strides", attr.Ints(1, 1), "the window's steps, as [down, across], or one for both")
	paddings := Optional("paddings", attr.Ints(0, 0), "[top, bottom, left, right], [vertical, horizontal], or one for all")
	algorithm := choiceAttr("padding_algorithm", "SAME pads so that the output is the input divided by the strides, and VALID does not pad",
		"EXPLICIT", "SAME", "VALID")
	return []*Op{
		{
			Name:    "conv2d",
			Doc:     "slides filters over images that are padded with zeros, and sums the products.",
			Example: "input='[[[[1,2,3],[4,5,6],[7,8,9]]]]' filter='[[[[1,0],[0,1]]]]'",
			Inputs: []Input{
				{Name: "input", Doc: "of rank 4"},
				{Name: "filter", Doc: "[out, in/groups, height, width] in either data format", KeepsAxes: true},
				{Name: "bias", Doc: "[out]", Optional: true},
			},
			Attrs: []Attr{
				strides, paddings, algorithm,
				Optional("dilations", attr.Ints(1, 1), "the spacing of the filter's elements, as [down, across], or one for both"),
				Optional("groups", int64(1), "splits the channels into this many separate convolutions"),
				dataFormatAttr(),
			},
			Outputs: oneOutput(), DTypes: Floats, LayoutFrom: "data_format", Bound: Bound{Epsilons: 2, PerTerm: 0.5, Of: OfTerms},
			Infer: inferConv2D,
			Work:  func(c *Call) int { return cappedProduct(c.Out[0].Len(), max(Product(c.In[1].Dims[1:]), 1)) },
		},
		{
			Name:    "pool2d",
			Doc:     "takes the maximum or the average of each window of an image. Padding is never the maximum.",
			Example: "x='[[[[1,2,3],[4,5,6],[7,8,9]]]]' kernel_size=2,2 pooling_type=max",
			Inputs:  []Input{{Name: "x", Doc: "of rank 4"}},
			Attrs: []Attr{
				positional(Optional("kernel_size", attr.Ints(), "the window, as [height, width], or one for both; required unless global_pooling is set")),
				{Name: "pooling_type", Doc: "what to take of each window", Kind: attr.KindString, Choices: []string{"max", "avg"}},
				strides, paddings, algorithm,
				Optional("ceil_mode", false, "round the output's size up: keep a last window that extends past the padded image, if it starts inside the image"),
				Optional("exclusive", true, "do not count padding in an average's divisor; the part of a window beyond the padding is never counted"),
				Optional("global_pooling", false, "one window covers the whole image"),
				Optional("adaptive", false, "kernel_size is the size of the output, and the windows are spread evenly"),
				dataFormatAttr(),
			},
			Outputs: oneOutput(), DTypes: Floats, LayoutFrom: "data_format", Bound: Bound{Epsilons: 1, PerTerm: 0.5, Of: OfTerms},
			Infer: inferPool2D, Work: poolWork,
			Extensions: []Extension{{
				Name: "oversized_window", Doc: "with ceil_mode, the window exceeds the padded image by less than a stride", Uses: hasOversizedWindow,
			}},
		},
	}
}

func dataFormatAttr() Attr {
	return Optional("data_format", attr.AnyLayout, "NCHW has the channels after the batch, and NHWC last; by default, the input's layout")
}

// planarOrInterleaved gives NHWC for the layouts with the channels last, and NCHW for the rest.
func planarOrInterleaved(layout attr.Layout) attr.Layout {
	if layout == attr.NHWC || layout == attr.NDHWC {
		return attr.NHWC
	}
	return attr.NCHW
}

// resolveDataFormat makes data_format NCHW or NHWC, and returns it.
func (c *Call) resolveDataFormat() attr.Layout {
	format := c.Attrs.Layout("data_format")
	if format == attr.AnyLayout {
		format = c.In[0].Layout
	}
	format = planarOrInterleaved(format)
	c.Attrs.Set("data_format", attr.Of(format))
	return format
}

// images are the dims of a rank-4 tensor, by their meaning.
type images struct {
	batch, channels int
	size            [2]int
	format          attr.Layout
}

func (c *Call) readImages() (images, error) {
	x := c.In[0]
	im := images{Unknown, Unknown, [2]int{Unknown, Unknown}, c.resolveDataFormat()}
	switch d := x.Dims; {
	case x.UnknownRank:
	case len(d) != 4:
		return im, c.checkRank(0, 4, im.format.String())
	case im.format == attr.NHWC:
		im.batch, im.channels, im.size = d[0], d[3], [2]int{d[1], d[2]}
	default:
		im.batch, im.channels, im.size = d[0], d[1], [2]int{d[2], d[3]}
	}
	return im, nil
}

func (im images) describe(out *Tensor, dtype attr.DataType) {
	if im.format == attr.NHWC {
		out.Set(dtype, im.format, im.batch, im.size[0], im.size[1], im.channels)
	} else {
		out.Set(dtype, im.format, im.batch, im.channels, im.size[0], im.size[1])
	}
}

// spread reads an attribute of n values, from a list that may give one value for
// two or for all of them. They are kept small enough for no sum to overflow.
func (c *Call) spread(name string, least int, values []int) error {
	given := c.Attrs.Ints(name)
	if len(given) == 0 || len(values)%len(given) != 0 {
		counts := "1 or 2"
		if len(values) == 4 {
			counts = "1, 2 or 4"
		}
		return Invalidf(name, "got %v; want %s values", shapeText(given), counts)
	}
	for i := range values {
		values[i] = given[i*len(given)/len(values)]
		if values[i] < least || values[i] > math.MaxInt32 {
			return Invalidf(name, "got %v; want values from %d to %d", shapeText(given), least, math.MaxInt32)
		}
	}
	c.storeInts(name, values...)
	return nil
}

// slide makes the strides and paddings explicit, and counts the places of a
// window of the given extent in an image.
func (c *Call) slide(size, extent [2]int, overhang bool) (places [2]int, err error) {
	places = [2]int{Unknown, Unknown}
	if c.pending("strides") || c.pending("paddings") {
		return places, nil
	}
	var strides [2]int
	var pads [4]int
	if err := c.spread("strides", 1, strides[:]); err != nil {
		return places, err
	}
	if err := c.spread("paddings", 0, pads[:]); err != nil {
		return places, err
	}
	algorithm, resolved := c.Attrs.Text("padding_algorithm"), true
	if algorithm != "EXPLICIT" {
		pads = [4]int{}
	}
	for i, stride := range strides {
		if size[i] == Unknown || extent[i] == Unknown {
			resolved = false
			continue
		}
		if algorithm == "SAME" {
			total := min(max(extent[i]-1-(size[i]+stride-1)%stride, 0), math.MaxInt32)
			pads[2*i], pads[2*i+1] = total/2, total-total/2
		}
		room := size[i] + pads[2*i] + pads[2*i+1] - extent[i]
		if room < 0 && overhang && room > -stride {
			room = 0 // the first window is also the last
		}
		if room < 0 {
			return places, Invalidf("", "a window that spans %v does not fit an image of %v with paddings %v",
				shapeText(extent[:]), shapeText(size[:]), shapeText(pads[:]))
		}
		places[i] = room/stride + 1
		if overhang && room%stride != 0 && places[i]*stride < size[i]+pads[2*i] {
			places[i]++
		}
	}
	if resolved && algorithm != "EXPLICIT" {
		c.storeInts("paddings", pads[:]...)
		c.Attrs.Set("padding_algorithm", attr.Of("EXPLICIT"))
	}
	return places, nil
}

func inferConv2D(c *Call) error {
	if err := c.checkSameDType(); err != nil {
		return err
	}
	filters, err := c.inferConv2DShape(c.In[0].DType)
	if err != nil {
		return err
	}
	return c.checkVector(2, filters, "filter")
}

// inferConv2DShape describes the output from the first two inputs, and counts the filters.
func (c *Call) inferConv2DShape(dtype attr.DataType) (int, error) {
	im, err := c.readImages()
	if err != nil {
		return 0, err
	}
	filter := [4]int{Unknown, Unknown, Unknown, Unknown}
	if !c.In[1].UnknownRank {
		if err := c.checkRank(1, 4, "[out, in/groups, height, width]"); err != nil {
			return 0, err
		}
		filter = [4]int(c.In[1].Dims)
	}
	switch groups := c.Attrs.Int("groups"); {
	case groups < 1:
		return 0, Invalidf("groups", "got %d; want 1 or more", groups)
	case im.channels != Unknown && im.channels%groups != 0, filter[0] != Unknown && filter[0]%groups != 0:
		return 0, Invalidf("groups", "got %d; want a divisor of both the %d input channels and the %d filters", groups, im.channels, filter[0])
	case im.channels != Unknown && !dimsAgree(im.channels/groups, filter[1]):
		return 0, Invalidf("filter", "got shape %v; want [out,%d,height,width], as the %v input has %d channels and groups is %d",
			shapeText(filter[:]), im.channels/groups, im.format, im.channels, groups)
	case filter[2] == 0 || filter[3] == 0:
		return 0, Invalidf("filter", "got shape %v; want a height and width of 1 or more", shapeText(filter[:]))
	}
	extent := [2]int{Unknown, Unknown}
	if !c.pending("dilations") {
		var dilations [2]int
		if err := c.spread("dilations", 1, dilations[:]); err != nil {
			return 0, err
		}
		for i, taps := range filter[2:] {
			if taps != Unknown {
				extent[i] = min(cappedProduct(taps-1, dilations[i]), math.MaxInt-1) + 1
			}
		}
	}
	if im.size, err = c.slide(im.size, extent, false); err != nil {
		return 0, err
	}
	im.channels = filter[0]
	im.describe(&c.Out[0], dtype)
	return filter[0], nil
}

func inferPool2D(c *Call) error {
	im, err := c.readImages()
	if err != nil {
		return err
	}
	if im.size[0] == 0 || im.size[1] == 0 {
		return Invalidf("x", "got shape %v; want a height and width of 1 or more", shapeText(c.In[0].Dims))
	}
	if im.size, err = c.pooledSize(im.size); err != nil {
		return err
	}
	im.describe(&c.Out[0], c.In[0].DType)
	return nil
}

func (c *Call) pooledSize(size [2]int) ([2]int, error) {
	global, kernel := c.Attrs.Bool("global_pooling"), [2]int{Unknown, Unknown}
	if global {
		// Kernels see global pooling as adaptive pooling to one pixel.
		c.Attrs.Set("global_pooling", attr.Of(false))
		c.Attrs.Set("adaptive", attr.Of(true))
		c.Attrs.Set("kernel_size", attr.Of(attr.Ints(1, 1)))
	}
	if c.pending("kernel_size") {
		return kernel, nil
	}
	if err := c.spread("kernel_size", 1, kernel[:]); err != nil {
		return kernel, err
	}
	if c.Attrs.Bool("adaptive") {
		c.storeInts("strides", 1, 1)
		c.storeInts("paddings", 0, 0, 0, 0)
		c.Attrs.Set("padding_algorithm", attr.Of("EXPLICIT"))
		return kernel, nil
	}
	places, err := c.slide(size, kernel, c.Attrs.Bool("ceil_mode"))
	if err != nil || c.pending("strides") || c.pending("paddings") || c.Attrs.Text("padding_algorithm") != "EXPLICIT" {
		return places, err
	}
	for i, pad := range c.Attrs.Ints("paddings") {
		if pad >= kernel[i/2] {
			return places, Invalidf("paddings", "got %v; want less than kernel_size %v, so that no window is all padding",
				shapeText(c.Attrs.Ints("paddings")), shapeText(kernel[:]))
		}
	}
	return places, nil
}

func hasOversizedWindow(c *Call) bool {
	window, pads := c.Attrs.Ints("kernel_size"), c.Attrs.Ints("paddings")
	if !c.Attrs.Bool("ceil_mode") || c.Attrs.Bool("adaptive") || len(window) != 2 || len(pads) != 4 {
		return false
	}
	im, _ := c.readImages()
	for i, size := range im.size {
		if size != Unknown && window[i] > size+pads[2*i]+pads[2*i+1] {
			return true
		}
	}
	return false
}

func poolWork(c *Call) int {
	im, _ := c.readImages()
	window := [2]int(c.Attrs.Ints("kernel_size"))
	for i, size := range im.size {
		if c.Attrs.Bool("adaptive") {
			window[i] = (size+window[i]-1)/window[i] + 1
		}
		window[i] = min(window[i], size)
	}
	return cappedProduct(c.Out[0].Len(), window[0], window[1])
}

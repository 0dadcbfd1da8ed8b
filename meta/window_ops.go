package meta

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
)

func windowOps() []*Op {
	const cube = "'[[[[[1,2],[3,4]],[[5,6],[7,8]]]]]'"
	strides := Optional("strides", attr.Ints(1), "the window's step along each spatial axis, or one for all")
	dilations := Optional("dilations", attr.Ints(1), "the spacing of the window's elements along each spatial axis, or one for all")
	paddings := Optional("paddings", attr.Ints(0), "before and after each spatial axis in turn, one for each axis, or one for all")
	algorithm := choiceAttr("padding_algorithm", "SAME pads so that the output is the input divided by the strides, and VALID does not pad", "EXPLICIT", "SAME", "VALID")
	groups := Optional("groups", int64(1), "splits the channels into this many separate convolutions")
	bias := Input{Name: "bias", Doc: "[out]", Optional: true}
	products := Bound{Epsilons: 2, PerTerm: 0.5, Of: OfTerms}

	transposed := func(name string, axes int, rank, taps, example string) *Op {
		return &Op{
			Name: name, Example: example,
			Doc: "is the transposed convolution, or deconvolution: each pixel of x adds a scaled copy of the filters to an output that is larger by the strides. The paddings are then cropped from the output.",
			Inputs: []Input{
				{Name: "x", Doc: "of rank " + rank}, {Name: "filter", Doc: "[in, out/groups, " + taps + "] in either data format", KeepsAxes: true}, bias,
			},
			Attrs: []Attr{
				strides, paddings,
				Optional("output_padding", attr.Ints(0), "lengthens the output at the end of each spatial axis"),
				Optional("output_size", attr.Ints(), "if given, each spatial axis is lengthened or cut at its end to this size"),
				dilations, groups, dataFormatAttr(),
			},
			Outputs: oneOutput(), DTypes: Floats, LayoutFrom: "data_format", Bound: products,
			Infer: func(c *Call) error { return inferConvTranspose(c, axes, "[in, out/groups, "+taps+"]") },
			Work:  convTransposeWork,
		}
	}
	pooling := []Attr{
		strides, paddings, algorithm, dilations,
		Optional("ceil_mode", false, "round the output's size up: keep a last window that extends past the padded image, if it starts inside the image"),
		Optional("global_pooling", false, "one window covers the whole image"),
		Optional("adaptive", false, "kernel_size is the size of the output, and the windows are spread evenly"),
		dataFormatAttr(),
	}
	kernelSize := positional(Optional("kernel_size", attr.Ints(), "the window's size, as [depth, height, width], or one for all; required unless global_pooling is set"))
	poolable := Floats | SetOf(attr.Int8, attr.Uint8)

	return []*Op{
		{
			Name:    "conv3d",
			Doc:     "slides filters over volumes that are padded with zeros, and sums the products.",
			Example: "input=" + cube + " filter='[[[[[1]],[[-1]]]]]'",
			Inputs: []Input{
				{Name: "input", Doc: "of rank 5"},
				{Name: "filter", Doc: "[out, in/groups, depth, height, width] in either data format", KeepsAxes: true}, bias,
			},
			Attrs:   []Attr{strides, paddings, algorithm, dilations, groups, dataFormatAttr()},
			Outputs: oneOutput(), DTypes: Floats, LayoutFrom: "data_format", Bound: products,
			Infer: inferConv3D,
			Work:  func(c *Call) int { return cappedProduct(c.Out[0].Len(), max(Product(c.In[1].Dims[1:]), 1)) },
		},
		transposed("conv2d_transpose", 2, "4", "height, width", "x='[[[[1,2],[3,4]]]]' filter='[[[[1,1],[1,1]]]]' strides=2"),
		transposed("conv3d_transpose", 3, "5", "depth, height, width", "x="+cube+" filter='[[[[[1,-1]]]]]'"),
		{
			Name: "pool3d",
			Doc: "takes the maximum, average or sum of each window of a volume; give an image a depth of 1 to pool it with dilations. " +
				"A window of padding alone gives 0, or as a maximum the dtype's lowest value.",
			Example: "x=" + cube + " kernel_size=2,2,1 pooling_type=max",
			Inputs:  []Input{{Name: "x", Doc: "of rank 5"}},
			Attrs: slices.Concat([]Attr{
				kernelSize,
				{Name: "pooling_type", Doc: "what to take of each window; integers have only max", Kind: attr.KindString, Choices: []string{"max", "avg", "sum"}},
				Optional("exclusive", true, "do not count padding in an average's divisor; the part of a window beyond the padding is never counted"),
			}, pooling),
			Outputs: oneOutput(), DTypes: poolable, LayoutFrom: "data_format", Bound: Bound{Epsilons: 1, PerTerm: 0.5, Of: OfTerms},
			Infer: func(c *Call) error {
				if kind := c.Attrs.Text("pooling_type"); kind != "max" && !c.In[0].DType.IsFloat() {
					return Invalidf("pooling_type", "got %s; want max, as x is %v", kind, c.In[0].DType)
				}
				return inferPool3D(c)
			},
			Work: pool3DWork,
		},
		{
			Name:    "max_pool3d_with_index",
			Doc:     "takes the maximum of each window of a volume, as pool3d does, and says where it is.",
			Example: "x=" + cube + " kernel_size=2,2,1",
			Inputs:  []Input{{Name: "x", Doc: "of rank 5"}},
			Attrs:   slices.Concat([]Attr{kernelSize}, pooling),
			Outputs: []Output{
				{Name: "out"},
				{Name: "mask", Doc: "int64: the index of the first maximum, counted row by row within its volume; -1 for a window of padding alone"},
			},
			DTypes: poolable, LayoutFrom: "data_format", Exact: true, Infer: inferPool3D, Work: pool3DWork,
		},
		{
			Name:    "fold",
			Doc:     "combines sliding-window blocks into an image of 1 to 3 spatial axes, adding where they overlap. It is also known as col2im.",
			Example: "x='[[[1,2],[3,4],[5,6],[7,8]]]' output_sizes=2,3 kernel_sizes=2,2",
			Inputs:  []Input{{Name: "x", Doc: "[batch, channels·elements of a window, blocks]"}},
			Attrs: []Attr{
				Required[attr.IntArray]("output_sizes", "the size of the image along each spatial axis"),
				Required[attr.IntArray]("kernel_sizes", "the window's size along each spatial axis, or one for all"),
				strides,
				Optional("paddings", attr.Ints(0), "before every spatial axis and then after every one, as [top, left, bottom, right]; one for each axis; or one for all"),
				dilations,
			},
			Outputs: oneOutput(), DTypes: Floats, Bound: Bound{Epsilons: 1, PerTerm: 0.5, Of: OfTerms},
			Infer: inferFold,
			Work: func(c *Call) int {
				return cappedProduct(c.Out[0].Len(), cappedProduct(c.Attrs.Ints("kernel_sizes")...))
			},
		},
	}
}

// readConvolution does what the convolutions have in common. The filter's first dim is cut into the groups.
func (c *Call) readConvolution(axes int, form string) (v volume, filter []int, w window, err error) {
	if err = c.checkSameDType(); err != nil {
		return
	}
	if v, err = c.readVolume(axes); err != nil {
		return
	}
	if filter, err = c.dimsOf(1, axes+2, form); err != nil {
		return
	}
	switch groups := c.Attrs.Int("groups"); {
	case groups < 1:
		err = Invalidf("groups", "got %d; want 1 or more", groups)
	case v.channels != Unknown && v.channels%groups != 0, filter[0] != Unknown && filter[0]%groups != 0:
		err = Invalidf("groups", "got %d; want a divisor of both the %d input channels and the filter's first dim, %d", groups, v.channels, filter[0])
	case slices.Contains(filter[2:], 0):
		err = Invalidf("filter", "got shape %v; want %s with 1 or more taps along each spatial axis", shapeText(filter), form)
	default:
		w, err = c.readWindow(axes, filter[2:])
	}
	return
}

func inferConv3D(c *Call) error {
	v, filter, w, err := c.readConvolution(3, "[out, in/groups, depth, height, width]")
	if err != nil {
		return err
	}
	if groups := c.Attrs.Int("groups"); v.channels != Unknown && !dimsAgree(v.channels/groups, filter[1]) {
		return Invalidf("filter", "got shape %v; want [out,%d,depth,height,width], as the input has %d channels and groups is %d",
			shapeText(filter), v.channels/groups, v.channels, groups)
	}
	c.applyPaddingAlgorithm(&w, v.size)
	if v.size, err = w.places(v.size, false); err != nil {
		return err
	}
	v.channels = filter[0]
	v.describe(&c.Out[0], c.In[0].DType)
	return c.checkVector(2, v.channels, "filter")
}

func inferConvTranspose(c *Call, axes int, form string) error {
	v, filter, w, err := c.readConvolution(axes, form)
	if err != nil {
		return err
	}
	if !dimsAgree(v.channels, filter[0]) {
		return Invalidf("filter", "got shape %v; want %s with in = %d, the channels of x", shapeText(filter), form, v.channels)
	}
	if slices.Contains(v.size, 0) {
		return Invalidf("x", "got shape %v; want 1 or more pixels along each spatial axis", shapeText(c.In[0].Dims))
	}
	if v.size, err = c.transposedSize(&w, v.size); err != nil {
		return err
	}
	v.channels = timesKnown(filter[1], c.Attrs.Int("groups"))
	v.describe(&c.Out[0], c.In[0].DType)
	return c.checkVector(2, v.channels, "output channel")
}

func (c *Call) transposedSize(w *window, size []int) ([]int, error) {
	grown := slices.Repeat([]int{Unknown}, len(size))
	extra, err := c.perAxis("output_padding", 0, len(size), 1)
	if err != nil || c.pending("output_size") {
		return grown, err
	}
	if len(c.Attrs.Ints("output_size")) > 0 {
		return c.perAxis("output_size", 1, len(size), 1)
	}
	for i := range size {
		if size[i] == Unknown || w.extent(i) == Unknown || extra == nil {
			continue
		}
		whole := min(cappedProduct(size[i]-1, w.strides[i]), math.MaxInt/2) + w.extent(i) + extra[i]
		if grown[i] = whole - w.pads[2*i] - w.pads[2*i+1]; grown[i] < 1 {
			return nil, Invalidf("paddings", "got %v, which leaves nothing of the %d pixels along spatial axis %d", shapeText(w.pads), whole, i)
		}
	}
	return grown, nil
}

// convTransposeWork counts for every output pixel the most taps that reach any.
func convTransposeWork(c *Call) int {
	filter := c.In[1].Dims
	work := cappedProduct(c.Out[0].Len(), max(filter[0]/c.Attrs.Int("groups"), 1))
	for i, taps := range filter[2:] {
		period := c.Attrs.Ints("strides")[i]
		if c.Attrs.Ints("dilations")[i] > 1 {
			period = 1
		}
		work = cappedProduct(work, (taps+period-1)/period)
	}
	return work
}

func inferPool3D(c *Call) error {
	v, err := c.readVolume(3)
	if err != nil {
		return err
	}
	if slices.Contains(v.size, 0) {
		return Invalidf("x", "got shape %v; want a depth, height and width of 1 or more", shapeText(c.In[0].Dims))
	}
	if c.Attrs.Bool("global_pooling") {
		// Kernels see global pooling as adaptive pooling to one pixel.
		c.Attrs.Set("global_pooling", attr.Of(false))
		c.Attrs.Set("adaptive", attr.Of(true))
		c.Attrs.Set("kernel_size", attr.Of(attr.Ints(1)))
	}
	taps, err := c.perAxis("kernel_size", 1, 3, 1)
	if err != nil {
		return err
	}
	w, err := c.readWindow(3, taps)
	if err != nil {
		return err
	}
	if c.Attrs.Bool("adaptive") && taps != nil {
		v.size = taps
	} else {
		c.applyPaddingAlgorithm(&w, v.size)
		if v.size, err = w.places(v.size, c.Attrs.Bool("ceil_mode")); err != nil {
			return err
		}
	}
	if v.describe(&c.Out[0], c.In[0].DType); len(c.Out) > 1 {
		v.describe(&c.Out[1], attr.Int64)
	}
	return nil
}

func pool3DWork(c *Call) int {
	v, _ := c.readVolume(3)
	work := c.Out[0].Len()
	for i, taps := range c.Attrs.Ints("kernel_size") {
		if c.Attrs.Bool("adaptive") {
			taps = (v.size[i]+taps-1)/taps + 1
		}
		work = cappedProduct(work, min(taps, v.size[i]))
	}
	return work
}

// inferFold gives kernels paddings before and after every axis.
func inferFold(c *Call) error {
	x, err := c.dimsOf(0, 3, "[batch, channels·taps, blocks]")
	if err != nil {
		return err
	}
	axes := len(c.Attrs.Ints("output_sizes"))
	if axes < 1 || axes > 3 {
		return Invalidf("output_sizes", "got %d values; want 1 to 3", axes)
	}
	size, err := c.perAxis("output_sizes", 1, axes, 1)
	if err != nil {
		return err
	}
	if size == nil {
		size = slices.Repeat([]int{Unknown}, axes)
	}
	taps, err := c.perAxis("kernel_sizes", 1, axes, 1)
	if err != nil {
		return err
	}
	if pads := c.Attrs.Ints("paddings"); len(pads) == axes && !c.pending("paddings") {
		c.storeInts("paddings", slices.Concat(pads, pads)...)
	}
	w, err := c.readWindow(axes, taps)
	if err != nil {
		return err
	}
	for i, pad := range slices.Clone(w.pads) {
		w.pads[i%axes*2+i/axes] = pad
	}
	places, err := w.places(size, false)
	if err != nil {
		return err
	}
	if !slices.Contains(places, Unknown) && !dimsAgree(x[2], cappedProduct(places...)) {
		return Invalidf("x", "got %d blocks; want %d, as the window has %v places", x[2], cappedProduct(places...), shapeText(places))
	}
	channels := Unknown
	if taps != nil && x[1] != Unknown {
		if channels = x[1] / cappedProduct(taps...); x[1]%cappedProduct(taps...) != 0 {
			return Invalidf("x", "got shape %v; want a second dim that is a multiple of the window's %d taps", shapeText(x), cappedProduct(taps...))
		}
	}
	c.Out[0].Set(c.In[0].DType, attr.NCHW, append([]int{x[0], channels}, size...)...)
	return nil
}

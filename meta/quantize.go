package meta

import (
	"cmp"
	"slices"

	"github.com/opkit/opkit/attr"
)

var (
	byteDTypes      = SetOf(attr.Int8, attr.Uint8)
	quantizedDTypes = byteDTypes | SetOf(attr.Int16, attr.Uint16, attr.Int32)
)

//opgen:spell Conv2DInteger

func quantizeOps() []*Op {
	scale := Input{Name: "scale", Doc: "one value; a vector along quant_axis; or, with block_size, shaped like x with one value for each block"}
	grouping := []Attr{
		Optional("quant_axis", int64(0), "the axis along which the scale changes"),
		Optional("block_size", int64(0), "if not 0, the number of consecutive elements along quant_axis that share a scale"),
	}
	conv := opNamed(convOps(), "conv2d")
	return []*Op{
		{
			Name:    "quantize_linear",
			Doc:     "gives round(x/scale) + zero_point, limited to the range of an integer type. Ties round to even, and NaN gives zero_point.",
			Example: "x='[-1,0.25,0.75,100]' scale=0.5 zero_point=uint8:128",
			Inputs:  []Input{{Name: "x"}, scale, {Name: "zero_point", Doc: "shaped like scale, in the result's dtype; by default 0", Optional: true}},
			Attrs: slices.Concat(grouping, []Attr{
				Optional("dtype", attr.Undefined, "int8, uint8, int16, uint16 or int32; by default that of zero_point, or else int8"),
				Optional("bit_length", int64(0), "if not 0, limits the result to an integer of this many bits, which is signed if the dtype is"),
			}),
			Outputs: oneOutput(), DTypes: Floats, Exact: true, Infer: inferQuantize,
		},
		{
			Name:    "dequantize_linear",
			Doc:     "gives (x - zero_point)·scale, in the dtype of scale.",
			Example: "x='uint8:[126,128,255]' scale=0.5 zero_point=uint8:128",
			Inputs: []Input{
				{Name: "x", Doc: "int8, uint8, int16, uint16 or int32"}, scale,
				{Name: "zero_point", Doc: "shaped like scale, in the dtype of x; by default 0", Optional: true},
			},
			Attrs:   grouping,
			Outputs: oneOutput(), DTypes: Floats, DTypeFrom: "scale", Exact: true, Infer: inferDequantize,
		},
		{
			Name: "dynamic_quantize_linear",
			Doc: "quantises x to uint8 as quantize_linear does, with the scale and zero point that map the range of x, widened to include 0, onto 0 to 255. " +
				"The scale is 1 if all of x is 0, and NaN if x has a NaN.",
			Example: "x='[-1,0,0.5,4.1]'",
			Inputs:  []Input{{Name: "x"}},
			Outputs: []Output{{Name: "out", Doc: "in uint8"}, {Name: "scale", Doc: "0-d"}, {Name: "zero_point", Doc: "0-d, in uint8"}},
			DTypes:  SetOf(attr.Float32), Exact: true, Infer: inferDynamicQuantize,
		},
		{
			Name:    "conv2d_integer",
			Doc:     "is conv2d of input - input_zero_point and filter - filter_zero_point, in int32, which wraps. Each is int8 or uint8.",
			Example: "input='uint8:[[[[1,2,3],[4,5,6]]]]' filter='int8:[[[[1,0],[0,-2]]]]' input_zero_point=uint8:1",
			Inputs:  slices.Concat(conv.Inputs[:2], zeroPointInputs("input", "filter")), Attrs: conv.Attrs,
			Outputs: oneOutput(), DTypes: byteDTypes, LayoutFrom: "data_format", Exact: true, Infer: inferConv2DInteger, Work: conv.Work,
		},
		{
			Name:    "matmul_integer",
			Doc:     "gives (x - x_zero_point)·(y - y_zero_point) in int32, which wraps. Shapes are as for matmul, and each factor is int8 or uint8.",
			Example: "x='uint8:[[11,7],[10,6]]' y='int8:[[1,4],[2,-5]]' x_zero_point=uint8:12",
			Inputs: []Input{
				{Name: "x", Doc: "[..., m, k] or [k]"}, {Name: "y", Doc: "[..., k, n] or [k]"},
				{Name: "x_zero_point", Doc: "in the dtype of x: one value, [m], or [..., m, 1] with the batch dims of x", Optional: true},
				{Name: "y_zero_point", Doc: "in the dtype of y: one value, [n], or [..., 1, n] with the batch dims of y", Optional: true},
			},
			Outputs: oneOutput(), DTypes: byteDTypes, Exact: true, Infer: inferMatmulInteger,
			Work: func(c *Call) int { return cappedProduct(c.Out[0].Len(), max(c.In[0].Dims[c.In[0].Rank()-1], 1)) },
		},
	}
}

func inferQuantize(c *Call) error {
	dtype, zero := c.Attrs.DType("dtype"), c.In[2]
	if zero != nil {
		if dtype = cmp.Or(dtype, zero.DType); dtype != zero.DType {
			return Invalidf("zero_point", "got %v; want %v, as dtype says", zero.DType, dtype)
		}
	}
	if dtype = cmp.Or(dtype, attr.Int8); !quantizedDTypes.Has(dtype) {
		return Invalidf("dtype", "got %v; want one of %v", dtype, quantizedDTypes)
	}
	bits := cmp.Or(c.Attrs.Int("bit_length"), 8*dtype.Size())
	if bits < 1 || bits > 8*dtype.Size() {
		return Invalidf("bit_length", "got %d; want at most the %d bits of %v", bits, 8*dtype.Size(), dtype)
	}
	c.Attrs.Set("dtype", attr.Of(dtype))
	c.Attrs.Set("bit_length", attr.Of(int64(bits)))
	c.Out[0].SetLike(c.In[0])
	c.Out[0].DType = dtype
	return cmp.Or(c.checkDTypeOf(0, 1), c.checkScales())
}

func inferDequantize(c *Call) error {
	if !quantizedDTypes.Has(c.In[0].DType) {
		return Invalidf("x", "got %v; want one of %v", c.In[0].DType, quantizedDTypes)
	}
	c.Out[0].SetLike(c.In[0])
	c.Out[0].DType = c.In[1].DType
	return cmp.Or(c.checkDTypeOf(0, 2), c.checkScales())
}

func inferDynamicQuantize(c *Call) error {
	c.Out[0].SetLike(c.In[0])
	c.Out[0].DType = attr.Uint8
	c.Out[1].Set(c.In[0].DType, attr.NCHW)
	c.Out[2].Set(attr.Uint8, attr.NCHW)
	return nil
}

// maybeSingle reports whether t has one element, or may turn out to.
func maybeSingle(t *Tensor) bool {
	return !slices.ContainsFunc(t.Dims, func(dim int) bool { return !dimsAgree(dim, 1) })
}

// checkScales gives kernels a quant_axis that is not negative, unless there is a single scale.
func (c *Call) checkScales() error {
	x, scale, zero, block := c.In[0], c.In[1], c.In[2], c.Attrs.Int("block_size")
	if block < 0 {
		return Invalidf("block_size", "got %d; want 0 or more", block)
	}
	if c.anyRankUnknown() || maybeSingle(scale) && (zero == nil || maybeSingle(zero)) {
		return nil
	}
	if x.Rank() == 0 {
		return Invalidf("", "x is 0-d; want a single scale and zero_point")
	}
	axis, err := c.resolveAxis("quant_axis", x.Rank())
	if err != nil {
		return err
	}
	want, form := x.Dims[axis:axis+1], "one value for each index of quant_axis"
	if block > 0 {
		want, form = slices.Clone(x.Dims), "one value for each block along quant_axis"
		if want[axis] > 0 {
			want[axis] = (want[axis]-1)/block + 1
		}
	}
	return cmp.Or(c.checkDims(1, form, want...), c.checkDims(2, form, want...))
}

func inferMatmulInteger(c *Call) error {
	x, y := c.In[0], c.In[1]
	if !byteDTypes.Has(y.DType) {
		return Invalidf("y", "got %v; want one of %v", y.DType, byteDTypes)
	}
	if err := cmp.Or(c.checkDTypeOf(0, 2), c.checkDTypeOf(1, 3)); err != nil {
		return err
	}
	if x.UnknownRank || y.UnknownRank {
		return c.giveUnknownRank(attr.Int32)
	}
	if x.Rank() == 0 || y.Rank() == 0 {
		return Invalidf("", "got shapes %v and %v; want vectors or matrices", shapeText(x.Dims), shapeText(y.Dims))
	}
	if err := c.inferProductShape(attr.Int32, false, false); err != nil {
		return err
	}
	xBatch, rows, _ := splitMatrix(x.Dims, false)
	yBatch, columns, _ := splitMatrix(y.Dims, true)
	return cmp.Or(
		c.checkZeroPoints(2, "one value for each row of x", rows, slices.Concat(xBatch, rows, []int{1})),
		c.checkZeroPoints(3, "one value for each column of y", columns, slices.Concat(yBatch, []int{1}, columns)),
	)
}

func (c *Call) checkZeroPoints(i int, form string, shared, batched []int) error {
	switch t := c.In[i]; {
	case t == nil || maybeSingle(t):
		return nil
	case t.Rank() == 1:
		return c.checkDims(i, form, shared...)
	}
	return c.checkDims(i, form, batched...)
}

// zeroPointInputs are the third and fourth inputs of a layer whose first two are 8-bit.
func zeroPointInputs(x, weight string) []Input {
	return []Input{
		{Name: x + "_zero_point", Doc: "one value, in the dtype of " + x + "; by default 0", Optional: true, KeepsAxes: true},
		{Name: weight + "_zero_point", Doc: "one value or [out], in the dtype of " + weight + "; by default 0", Optional: true, KeepsAxes: true},
	}
}

func inferConv2DInteger(c *Call) error {
	width, err := c.inferConv2DShape(attr.Int32)
	return cmp.Or(err, c.checkByteFactors(width))
}

// checkByteFactors checks the dtypes of a layer's first two inputs, and their zeroPointInputs.
func (c *Call) checkByteFactors(width int) error {
	return cmp.Or(c.checkDTypeIn(0, byteDTypes), c.checkDTypeIn(1, byteDTypes), c.checkDTypeOf(0, 2), c.checkDTypeOf(1, 3), c.checkSingle(2), c.checkSingleOr(3, width))
}

func (c *Call) checkDTypeIn(i int, dtypes DTypeSet) error {
	if t := c.In[i]; t != nil && !dtypes.Has(t.DType) {
		return Invalidf(c.Op.InputAt(i).Name, "got %v; want one of %v", t.DType, dtypes)
	}
	return nil
}

func (c *Call) checkSingle(i int) error {
	if t := c.In[i]; t != nil && !maybeSingle(t) {
		return Invalidf(c.Op.InputAt(i).Name, "got shape %v; want one value", shapeText(t.Dims))
	}
	return nil
}

func (c *Call) checkSingleOr(i, width int) error {
	if t := c.In[i]; t == nil || maybeSingle(t) {
		return nil
	}
	return c.checkVector(i, width, "output channel, or one for all")
}

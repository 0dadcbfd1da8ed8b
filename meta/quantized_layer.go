package meta

import (
	"cmp"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
)

//opgen:spell QuantizedConv2D

// quantizedLayerOps are the layers of quantised networks. A Program uses them by itself.
func quantizedLayerOps() []*Op {
	conv, linear := opNamed(convOps(), "conv2d"), opNamed(linalgOps(), "linear")
	formula := Optional("formula", "", "elementwise ops to apply last, written as for fused_elementwise; x0 is the result before them")
	finish := []Attr{
		formula,
		Optional("dtype", attr.Float32, "float32; or int8 or uint8, to quantise the result as quantize_linear does"),
		Optional("out_scale", 1.0, "the scale of a quantised result"),
		Optional("out_zero_point", int64(0), "the zero point of a quantised result"),
	}
	inputs := func(x, weight Input) []Input {
		return slices.Concat([]Input{x, weight}, zeroPointInputs(x.Name, weight.Name), []Input{
			{Name: x.Name + "_scale", Doc: "one float32; by default 1", Optional: true, KeepsAxes: true},
			{Name: weight.Name + "_scale", Doc: "one float32 or [out]; by default 1", Optional: true, KeepsAxes: true},
			{Name: "bias", Doc: "[out]: int32, which is added before the scales apply, or float32, which is added after", Optional: true},
			{Name: "operands", Doc: "the formula's inputs x1, x2 and so on: float32, int8 or uint8, read as float32; each broadcasts to the output", Optional: true, List: true},
		})
	}
	const accuracy = " Only the formula's functions, such as exp, differ between backends, and may move a quantised result by one step."
	bound := Bound{Epsilons: 32, Of: OfLargestResult}
	return []*Op{
		{
			Name:    "quantized_linear",
			Doc:     "multiplies 8-bit matrices as matmul_integer does, and in float32 applies the product of the scales, the bias and a formula." + accuracy,
			Example: "x='uint8:[[130,126]]' weight='int8:[[1,4],[2,-5]]' x_zero_point=uint8:128 weight_scale='[0.5,0.25]' formula='relu(x0)'",
			Inputs:  inputs(linear.Inputs[0], linear.Inputs[1]), Attrs: append([]Attr{linear.Attrs[linear.AttrIndex("transpose_weight")]}, finish...),
			Outputs: oneOutput(), DTypes: byteDTypes, Bound: bound, Work: linear.Work,
			Infer: func(c *Call) error { return c.checkQuantizedLayer(c.inferLinearShape(c.Attrs.DType("dtype"))) },
		},
		{
			Name:    "quantized_conv2d",
			Doc:     "convolves as conv2d_integer does, and in float32 applies the product of the scales, the bias and a formula." + accuracy,
			Example: "input='uint8:[[[[1,2,3],[4,5,6]]]]' filter='int8:[[[[1,0],[0,2]]]]' filter_scale=0.5 dtype=uint8 out_scale=0.25",
			Inputs:  inputs(conv.Inputs[0], conv.Inputs[1]), Attrs: append(conv.Attrs, finish...),
			Outputs: oneOutput(), DTypes: byteDTypes, LayoutFrom: "data_format", Bound: bound, Work: conv.Work,
			Infer: func(c *Call) error { return c.checkQuantizedLayer(c.inferConv2DShape(c.Attrs.DType("dtype"))) },
		},
		{
			Name: "block_quantized_linear",
			Doc: "applies a formula to x·wᵀ + bias, where each weight w is (q - zero_point)·scale, and q is an integer of 2, 4 or 8 bits. " +
				"The weights stay at that size in memory.",
			Example: "x='[[1,2,3,4]]' weight='uint8:[[[152,186]]]' scale='[[0.5]]'",
			Inputs: []Input{
				linear.Inputs[0],
				{Name: "weight", Doc: "uint8 [out, blocks, bytes]: the packed q of each row, low bits first, in as many blocks as the row needs"},
				{Name: "scale", Doc: "[out, blocks]"},
				{Name: "zero_point", Doc: "[out, blocks], in uint8 or float32; by default the middle of the range, 8 for 4 bits", Optional: true},
				linear.Inputs[2],
				{Name: "operands", Doc: "the formula's inputs x1, x2 and so on; each broadcasts to the output", Optional: true, List: true},
			},
			Attrs:   []Attr{Optional("bits", int64(4), "the width of each q: 2, 4 or 8"), formula},
			Outputs: oneOutput(), DTypes: SetOf(attr.Float32), Bound: Bound{Epsilons: 32, PerTerm: 1, Of: OfLargestResult},
			Infer: inferBlockQuantizedLinear, Work: linear.Work,
		},
	}
}

// checkQuantizedLayer follows the inference of a layer's shape, which gave its number of output channels or an error.
func (c *Call) checkQuantizedLayer(width int, err error) error {
	const xScale, weightScale, bias = 4, 5, 6
	floats := SetOf(attr.Float32)
	return cmp.Or(err, c.checkByteFactors(width),
		c.checkDTypeIn(xScale, floats), c.checkSingle(xScale), c.checkDTypeIn(weightScale, floats), c.checkSingleOr(weightScale, width),
		c.checkDTypeIn(bias, floats|SetOf(attr.Int32)), c.checkVector(bias, width, "output channel"),
		c.checkOutQuantization(), c.checkFinish(floats|byteDTypes))
}

func (c *Call) checkOutQuantization() error {
	dtype, scale, zero, lowest := c.Attrs.DType("dtype"), c.Attrs.Float("out_scale"), c.Attrs.Int("out_zero_point"), 0
	if dtype == attr.Int8 {
		lowest = math.MinInt8
	}
	switch {
	case dtype == attr.Float32 && (scale != 1 || zero != 0):
		return Invalidf("dtype", "got float32; want int8 or uint8, since there is an out_scale or an out_zero_point")
	case dtype != attr.Float32 && !byteDTypes.Has(dtype):
		return Invalidf("dtype", "got %v; want float32, int8 or uint8", dtype)
	case !(scale >= math.SmallestNonzeroFloat32 && scale <= math.MaxFloat32):
		return Invalidf("out_scale", "got %v; want a finite float32 above 0", scale)
	case zero < lowest || zero > lowest+math.MaxUint8:
		return Invalidf("out_zero_point", "got %d, which does not fit %v", zero, dtype)
	}
	return nil
}

// checkFinish checks the formula, and that its operands have some of these dtypes.
func (c *Call) checkFinish(dtypes DTypeSet) error {
	count, err := c.checkOperands()
	for i := len(c.In) - count; i < len(c.In); i++ {
		err = cmp.Or(err, c.checkDTypeIn(i, dtypes))
	}
	return cmp.Or(err, c.formula.Parse(c.Attrs.Text("formula"), 1+count))
}

func inferBlockQuantizedLinear(c *Call) error {
	const weight, scale, zeroPoint, bias = 1, 2, 3, 4
	x, bits := c.In[0], c.Attrs.Int("bits")
	if bits != 2 && bits != 4 && bits != 8 {
		return Invalidf("bits", "got %d; want 2, 4 or 8", bits)
	}
	dims, err := c.dimsOf(weight, 3, "[out, blocks, bytes]")
	if err != nil {
		return err
	}
	width, blocks, block := dims[0], dims[1], timesKnown(dims[2], 8/bits)
	switch last := x.Rank() - 1; {
	case x.UnknownRank:
		c.Out[0] = Tensor{DType: x.DType, UnknownRank: true}
	case last < 0:
		return Invalidf("x", "got a 0-d tensor; want [..., in]")
	case block == 0:
		return Invalidf("weight", "got shape %v; want blocks of 1 byte or more", shapeText(dims))
	case block != Unknown && x.Dims[last] != Unknown && !dimsAgree(blocks, x.Dims[last]/block+min(x.Dims[last]%block, 1)):
		return Invalidf("weight", "got %d blocks of %d numbers; want just enough for the last dim of x, %d", blocks, block, x.Dims[last])
	default:
		c.Out[0].derive(x, x.DType, x.Dims...)
		c.Out[0].Dims[last] = width
	}
	return cmp.Or(c.checkDTypeIn(weight, SetOf(attr.Uint8)), c.checkDTypeOf(0, scale, bias), c.checkDTypeIn(zeroPoint, SetOf(attr.Uint8, attr.Float32)),
		c.checkDims(scale, "[out, blocks]", width, blocks), c.checkDims(zeroPoint, "[out, blocks]", width, blocks),
		c.checkVector(bias, width, "output channel"), c.checkFinish(SetOf(x.DType)))
}

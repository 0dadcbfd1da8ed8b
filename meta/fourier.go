package meta

import "github.com/opkit/opkit/attr"

//opgen:spell FFT C2C R2C C2R

func fourierOps() []*Op {
	realParts := SetOf(attr.Float32, attr.Float64)
	transform := func(name string, dtypes DTypeSet, doc, example string, forward bool, more ...Attr) *Op {
		return &Op{
			Name: name, Doc: doc, Example: example, Inputs: []Input{{Name: "x"}},
			Attrs: append([]Attr{
				positional(Optional("axes", attr.Ints(-1), "the axes to transform, of any length but 0")),
				choiceAttr("normalization", "which direction of the transform divides by the length; with ortho, both divide by its square root",
					"backward", "forward", "ortho"),
				Optional("forward", forward, "true gives the forward transform, whose exponent is negative, and false the inverse"),
			}, more...),
			Outputs: oneOutput(), DTypes: dtypes, Bound: Bound{Epsilons: 32, Of: OfLargestResult}, Infer: inferFourier,
			Work: func(c *Call) int { return cappedProduct(max(c.In[0].Len(), c.Out[0].Len()), 32) },
		}
	}
	return []*Op{
		transform("fft_c2c", Complexes, "gives the discrete Fourier transform of complex x.", "x='complex64:[1,1j,-1,-1j]'", true),
		transform("fft_r2c", realParts, "gives the discrete Fourier transform of real x.", "x='[1,0,-1,0]'", true,
			Optional("onesided", true, "keep only the first n/2 + 1 values along the last of the axes; the rest are their complex conjugates")),
		transform("fft_c2r", Complexes, "gives the real signal of a one-sided spectrum, which undoes fft_r2c.", "x='complex64:[0,2,0]'", false,
			Optional("last_dim_size", int64(0), "the signal's length along the last of the axes; 0 means 2·(n - 1)")),
		{
			Name: "as_complex", Doc: "reads the last axis of x as real and imaginary parts.", Example: "x='[[1,2],[3,4]]'",
			Inputs: []Input{{Name: "x", Doc: "[..., 2]"}}, Outputs: oneOutput(), DTypes: realParts, Exact: true, Infer: inferAsComplex,
		},
		{
			Name: "as_real", Doc: "gives the real and imaginary parts of x along a new last axis.", Example: "x='complex64:[1+2j,3]'",
			Inputs: []Input{{Name: "x"}}, Outputs: oneOutput(), DTypes: Complexes, Exact: true, Infer: inferAsReal,
		},
	}
}

// counterpart is the complex dtype of a real one, and the other way round.
func counterpart(dtype attr.DataType) attr.DataType {
	switch dtype {
	case attr.Float32:
		return attr.Complex64
	case attr.Float64:
		return attr.Complex128
	case attr.Complex64:
		return attr.Float32
	}
	return attr.Float64
}

// inferFourier leaves the axes in their order, and none negative.
func inferFourier(c *Call) error {
	x, out := c.In[0], &c.Out[0]
	out.Set(x.DType, x.Layout, x.Dims...)
	if c.Op.Name != "fft_c2c" {
		out.DType = counterpart(x.DType)
	}
	switch {
	case x.UnknownRank:
		return c.giveUnknownRank(out.DType)
	case x.Rank() == 0:
		return Invalidf("x", "got a 0-d tensor; want an axis to transform")
	case len(c.Attrs.Ints("axes")) == 0:
		return Invalidf("axes", "got none; want at least one")
	case c.pending("axes"):
		forgetDims(out)
		return nil
	}
	if _, err := c.markAxes("axes", x.Rank()); err != nil {
		return err
	}
	axes := new(dimBuffer)[:0]
	for _, axis := range c.Attrs.Ints("axes") {
		if axis = (axis + x.Rank()) % x.Rank(); x.Dims[axis] == 0 {
			return Invalidf("x", "axis %d of shape %v is empty; want at least one element to transform", axis, shapeText(x.Dims))
		}
		axes = append(axes, axis)
	}
	c.storeInts("axes", axes...)

	switch last := &out.Dims[axes[len(axes)-1]]; c.Op.Name {
	case "fft_r2c":
		if c.Attrs.Bool("onesided") && *last != Unknown {
			*last = *last/2 + 1
		}
	case "fft_c2r":
		switch size := c.Attrs.Int("last_dim_size"); {
		case size < 0 || size == 0 && *last == 1:
			return Invalidf("last_dim_size", "got %d for shape %v; want a length of 1 or more", size, shapeText(x.Dims))
		case size > 0:
			*last = size
		case *last != Unknown:
			*last = 2 * (*last - 1)
		}
	}
	return nil
}

func inferAsComplex(c *Call) error {
	x := c.In[0]
	switch last := x.Rank() - 1; {
	case x.UnknownRank:
		return c.giveUnknownRank(counterpart(x.DType))
	case last < 0 || !dimsAgree(x.Dims[last], 2):
		return Invalidf("x", "got shape %v; want a last dim of 2", shapeText(x.Dims))
	default:
		c.Out[0].derive(x, counterpart(x.DType), x.Dims[:last]...)
		return nil
	}
}

func inferAsReal(c *Call) error {
	x, out := c.In[0], &c.Out[0]
	if x.UnknownRank {
		return c.giveUnknownRank(counterpart(x.DType))
	}
	out.Set(counterpart(x.DType), attr.NCHW, x.Dims...)
	out.Dims = append(out.Dims, 2)
	return nil
}

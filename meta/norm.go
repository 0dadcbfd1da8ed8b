package meta

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
)

func normOps() []*Op {
	epsilon := func(value float64) Attr { return Optional("epsilon", value, "added under the square root") }
	return []*Op{
		{
			Name:    "layer_norm",
			Doc:     "gives (x - mean)/sqrt(variance + epsilon)·scale + bias, taken over all axes from begin_norm_axis on.",
			Example: "x='[[1,2,3],[2,4,8]]' scale='[1,1,2]'",
			Inputs: []Input{
				{Name: "x"},
				{Name: "scale", Doc: "has the normalised dims, or is a vector of as many values", Optional: true},
				{Name: "bias", Doc: "shaped like scale", Optional: true},
			},
			Attrs:   []Attr{epsilon(1e-5), Optional("begin_norm_axis", int64(1), "the first axis to normalise; -1 is the last alone")},
			Outputs: oneOutput(), DTypes: Floats, Bound: Bound{Epsilons: 32, Of: OfLargestResult},
			Infer: inferLayerNorm,
		},
		{
			Name:    "rms_norm",
			Doc:     "gives x/sqrt(mean(x²) + epsilon)·scale, over the last axis.",
			Example: "x='[[1,2,3],[2,4,8]]' scale='[1,1,2]'",
			Inputs:  []Input{{Name: "x"}, {Name: "scale", Doc: "a vector as long as the last axis"}},
			Attrs:   []Attr{epsilon(1e-6)},
			Outputs: oneOutput(), DTypes: Floats, Bound: Bound{Epsilons: 16},
			Infer: inferRMSNorm,
		},
		{
			Name:    "batch_norm",
			Doc:     "gives (x - mean)/sqrt(variance + epsilon)·scale + bias, with stored values for each channel.",
			Example: "x='[[1,2],[3,4]]' mean='[2,3]' variance='[1,4]'",
			Inputs: []Input{
				{Name: "x", Doc: "of rank 2 to 5"},
				{Name: "mean", Doc: "[channels]"}, {Name: "variance", Doc: "[channels]"},
				{Name: "scale", Doc: "[channels]", Optional: true}, {Name: "bias", Doc: "[channels]", Optional: true},
			},
			Attrs:   []Attr{epsilon(1e-5), dataFormatAttr()},
			Outputs: oneOutput(), DTypes: Floats, LayoutFrom: "data_format", Bound: Bound{Epsilons: 16, Of: OfLargestResult},
			Infer: inferBatchNorm,
		},
	}
}

// inferNorm does what the three norms have in common.
func inferNorm(c *Call) error {
	c.Out[0].SetLike(c.In[0])
	if epsilon := c.Attrs.Float("epsilon"); !(epsilon >= 0 && epsilon <= math.MaxFloat32) {
		return Invalidf("epsilon", "got %v; want 0 or more, and finite as a float32", epsilon)
	}
	if x := c.In[0]; x.Rank() == 0 && !x.UnknownRank {
		return Invalidf("x", "got a 0-d tensor; want an axis to normalise")
	}
	return c.checkSameDType()
}

func inferLayerNorm(c *Call) error {
	if err := inferNorm(c); err != nil || c.anyRankUnknown() {
		return err
	}
	axis, err := c.resolveAxis("begin_norm_axis", c.In[0].Rank())
	if err != nil {
		return err
	}
	normalised := c.In[0].Dims[axis:]
	for i := 1; i < len(c.In); i++ {
		if c.In[i] == nil || slices.EqualFunc(c.In[i].Dims, normalised, dimsAgree) {
			continue
		}
		if err := c.checkVector(i, Product(normalised), "element of x from begin_norm_axis on"); err != nil {
			return err
		}
	}
	return nil
}

func inferRMSNorm(c *Call) error {
	if err := inferNorm(c); err != nil || c.anyRankUnknown() {
		return err
	}
	x := c.In[0]
	return c.checkVector(1, x.Dims[x.Rank()-1], "element along the last axis of x")
}

func inferBatchNorm(c *Call) error {
	x, format := c.In[0], c.resolveDataFormat()
	if err := inferNorm(c); err != nil || c.anyRankUnknown() {
		return err
	}
	if x.Rank() < 2 || x.Rank() > 5 {
		return Invalidf("x", "got shape %v; want rank 2 to 5, with a batch and channels", shapeText(x.Dims))
	}
	if planarOrInterleaved(x.Layout) != format {
		c.Out[0].Layout = format
	}
	channels := x.Dims[1]
	if format == attr.NHWC {
		channels = x.Dims[x.Rank()-1]
	}
	for i := 1; i < len(c.In); i++ {
		if err := c.checkVector(i, channels, "channel of x"); err != nil {
			return err
		}
	}
	return nil
}

package meta

import "slices"

func networkOps() []*Op {
	return slices.Concat(windowOps(), resampleOps(), recurrentOps(), quantizeOps())
}

func choiceAttr(name, doc string, choices ...string) Attr {
	a := Optional(name, choices[0], doc)
	a.Choices = choices
	return a
}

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

package meta

import "github.com/opkit/opkit/attr"

func creationOps() []*Op {
	value := Required[attr.Scalar]("value", "must fit the dtype")
	ops := []*Op{
		{
			Name: "full", Doc: "gives a tensor with value in every element.", Example: "shape=2,3 value=1.5",
			Attrs: []Attr{
				shapeAttr(), value, dtypeAttr(attr.Float32),
				Optional("backend", attr.CPU(), "the backend that the tensor prefers; cpu leaves the choice to the host"),
				Optional("layout", attr.NCHW, "the output's layout"),
			},
			Infer: inferFull,
		},
		{
			Name: "empty", Doc: "gives a tensor of zeros.", Example: "shape=2,3 dtype=int32",
			Attrs: []Attr{shapeAttr(), dtypeAttr(attr.Float32)},
			Infer: func(c *Call) error { return CreateInferMeta(c.shape(), c.Attrs.DType("dtype"), &c.Out[0], c.Config) },
		},
		likeOp("full_like", "gives a tensor of x's shape with value in every element.", " value=7", value),
		likeOp("ones_like", "gives a tensor of ones of x's shape.", ""),
		likeOp("zeros_like", "gives a tensor of zeros of x's shape.", " dtype=int64"),
		{
			Name: "set_constant", Doc: "overwrites every element of x with value.", Example: "x='[1,2,3]' value=7",
			Inputs: []Input{{Name: "x", MetaOnly: true}}, Attrs: []Attr{value}, InPlace: true,
			Infer: func(c *Call) error {
				c.Out[0].SetLike(c.In[0])
				return c.fitScalar("value", c.In[0].DType)
			},
		},
		{
			Name: "assign_value", Doc: "gives a tensor of the listed values.", Example: "shape=2,2 values=1,2,3,4 dtype=int32",
			Attrs: []Attr{
				shapeAttr(), Required[[]attr.Scalar]("values", "one for each element, in row-major order"), dtypeAttr(attr.Float32),
			},
			Infer: inferAssignValue,
		},
		{
			Name: "full_int_array", Doc: "gives a vector of the listed integers.", Example: "value=2,3,4",
			Attrs: []Attr{Required[attr.IntArray]("value", "each must fit the dtype"), dtypeAttr(attr.Int64)},
			Infer: inferFullIntArray,
		},
		{
			Name: "eye", Doc: "gives a matrix with ones on its diagonal and zeros elsewhere.", Example: "num_rows=2 num_columns=3",
			Attrs: []Attr{
				Required[attr.Scalar]("num_rows", "the number of rows"),
				Optional("num_columns", attr.ScalarOf(-1), "the number of columns; -1 makes the matrix square"),
				dtypeAttr(attr.Float32),
			},
			Infer: func(c *Call) error {
				return EyeInferMeta(c.Attrs.Scalar("num_rows"), c.Attrs.Scalar("num_columns"), c.Attrs.DType("dtype"), &c.Out[0], c.Config)
			},
		},
		triangleOp("tril_indices", "on and below", "rows", "cols", TrilIndicesInferMeta),
		triangleOp("triu_indices", "on and above", "row", "col", TriuIndicesInferMeta),
	}
	for _, op := range ops {
		op.Outputs, op.Exact = oneOutput(), true
	}
	return ops
}

func shapeAttr() Attr { return Required[attr.IntArray]("shape", "the output's dims") }

func dtypeAttr(dtype attr.DataType) Attr { return Optional("dtype", dtype, "the output's dtype") }

func (c *Call) shape() attr.IntArray { return AttrAs[attr.IntArray](c.Attrs, "shape") }

func inferFull(c *Call) error {
	out := &c.Out[0]
	if err := CreateInferMeta(c.shape(), c.Attrs.DType("dtype"), out, c.Config); err != nil {
		return err
	}
	out.Layout = c.Attrs.Layout("layout")
	return c.fitScalar("value", out.DType)
}

func likeOp(name, doc, example string, value ...Attr) *Op {
	return &Op{
		Name: name, Doc: doc, Example: "x='[[1,2],[3,4]]'" + example,
		Inputs: []Input{{Name: "x", Doc: "its elements are never read", MetaOnly: true}},
		Attrs: append(value,
			Optional("dtype", attr.Undefined, "the output's dtype, if not x's"),
			Optional("backend", attr.Place{}, "the backend that the tensor prefers, if not x's"),
			Optional("layout", attr.AnyLayout, "the output's layout, if not x's; this only labels it, and moves no dims"),
		),
		DTypeFrom: "out", LayoutFrom: "out",
		Infer: func(c *Call) error {
			out := &c.Out[0]
			out.SetLike(c.In[0])
			out.LoD = nil
			if dtype := c.Attrs.DType("dtype"); dtype != attr.Undefined {
				out.DType = dtype
			}
			if layout := c.Attrs.Layout("layout"); layout != attr.AnyLayout {
				out.Layout = layout
			}
			if len(value) == 0 {
				return nil
			}
			return c.fitScalar("value", out.DType)
		},
	}
}

func inferAssignValue(c *Call) error {
	out, values := &c.Out[0], AttrAs[[]attr.Scalar](c.Attrs, "values")
	if err := AssignValueInferMeta(c.shape(), c.Attrs.DType("dtype"), out, c.Config); err != nil {
		return err
	}
	if n := out.Len(); n != Unknown && n != len(values) {
		return Invalidf("values", "got %d; shape %v needs %d", len(values), attr.Ints(out.Dims...), n)
	}
	fitted := make([]attr.Scalar, len(values)) // the list is the caller's
	for i, v := range values {
		var err error
		if fitted[i] = v; !c.defers(v) {
			if fitted[i], err = v.To(out.DType); err != nil {
				return Invalidf("values", "item %d: %w", i, err)
			}
		}
	}
	c.Attrs.Set("values", attr.Of(fitted))
	return nil
}

func inferFullIntArray(c *Call) error {
	out, value := &c.Out[0], AttrAs[attr.IntArray](c.Attrs, "value")
	if err := CreateIntArrayInferMeta(value, c.Attrs.DType("dtype"), out); err != nil || value.FromTensor && !c.Runtime {
		return err
	}
	for i, v := range value.Values {
		if _, err := attr.ScalarOf(v).To(out.DType); err != nil {
			return Invalidf("value", "item %d: %w", i, err)
		}
	}
	return nil
}

func triangleOp(name, side, rows, cols string, infer func(rows, cols, offset int, dtype attr.DataType, out *Tensor) error) *Op {
	return &Op{
		Name:    name,
		Doc:     "gives the row numbers and the column numbers of the cells " + side + " a diagonal of a matrix, as [2, N] in row-major order.",
		Example: rows + "=3 " + cols + "=3",
		Attrs: []Attr{
			Required[int64](rows, "the matrix's number of rows"),
			Required[int64](cols, "the matrix's number of columns"),
			Optional("offset", int64(0), "the diagonal: 0 is the main one, and those above it are positive"),
			dtypeAttr(attr.Int64),
		},
		DTypes: Integers, DTypeFrom: "dtype",
		Infer: dtypeFirst(func(c *Call) error {
			return infer(c.Attrs.Int(rows), c.Attrs.Int(cols), c.Attrs.Int("offset"), c.KeyDType, &c.Out[0])
		}),
	}
}

// dtypeFirst refuses a dtype that the op lacks before any value is found not to fit it.
func dtypeFirst(infer func(*Call) error) func(*Call) error {
	return func(c *Call) error {
		if err := c.setKeyDType(); err != nil {
			return c.Op.Blame("dtype", err)
		}
		return infer(c)
	}
}

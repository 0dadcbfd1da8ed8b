package meta

import (
	"fmt"
	"math"

	"github.com/opkit/opkit/attr"
)

func linalgOps() []*Op {
	return []*Op{
		detOp(),
		{
			Name:    "matmul",
			Doc:     "multiplies matrices, broadcasting the dims before the last two. As in NumPy, a vector is treated as a row (x) or a column (y), and that added dim is dropped from the result. int8 inputs give int32.",
			Example: "x='[[1,2],[3,4]]' y='[[5,6],[7,8]]'",
			Inputs:  []Input{{Name: "x", Doc: "[..., m, k] or [k]"}, {Name: "y", Doc: "[..., k, n] or [k]"}},
			Attrs: []Attr{
				Optional("transpose_x", false, "x is [..., k, m]; no effect on a vector"),
				Optional("transpose_y", false, "y is [..., n, k]; no effect on a vector"),
			},
			Outputs: oneOutput(), DTypes: Floats | Complexes | SetOf(attr.Int8, attr.Int32, attr.Int64),
			Bound: Bound{Epsilons: 2, PerTerm: 0.5, Of: OfTerms},
			Infer: inferMatmul,
			Work: func(c *Call) int {
				_, _, k := splitMatrix(c.In[0].Dims, c.Attrs.Bool("transpose_x"))
				return cappedProduct(c.Out[0].Len(), max(k, 1))
			},
		},
		{
			Name:    "linear",
			Doc:     "gives activation(x·weight + bias), over the last axis of x.",
			Example: "x='[[1,2]]' weight='[[1,0,-1],[0,1,-1]]' bias='[1,1,1]' activation=relu",
			Inputs: []Input{
				{Name: "x", Doc: "[..., in]"}, {Name: "weight", Doc: "[in, out]"}, {Name: "bias", Doc: "[out]", Optional: true},
			},
			Attrs: []Attr{
				Optional("transpose_weight", false, "weight is [out, in], as PyTorch stores it"),
				choiceAttr("activation", "applied last; gelu is the exact form", "none", "relu", "gelu", "silu"),
			},
			Outputs: oneOutput(), DTypes: Floats, Bound: Bound{Epsilons: 12, PerTerm: 1, Of: OfTerms},
			Infer: inferLinear,
			Work:  func(c *Call) int { return cappedProduct(c.Out[0].Len(), max(c.In[0].Dims[c.In[0].Rank()-1], 1)) },
		},
		{
			Name:    "attention",
			Doc:     "gives softmax(scale·q·kᵀ + mask)·v for each head. A query whose keys are all masked gives zeros. Keys and values that the causal mask hides do not affect the result, even if they are NaN.",
			Example: "q='float32[1,2,1,4]' k='float32[1,3,1,4]' v='float32[1,3,1,4]'",
			Inputs: []Input{
				{Name: "q", Doc: "[batch, queries, heads, dim]"},
				{Name: "k", Doc: "[batch, keys, heads, dim]"},
				{Name: "v", Doc: "[batch, keys, heads, dim of the output]"},
				{Name: "mask", Doc: "added to the scores; broadcasts to [batch, heads, queries, keys]", Optional: true},
			},
			Attrs: []Attr{
				Optional("scale", 0.0, "multiplies the scores; 0 means 1/sqrt(dim)"),
				Optional("causal", false, "query i sees only keys 0 to i"),
				Optional("causal_from_end", false, "query i sees only keys 0 to i + keys - queries, as is needed with a key-value cache; it overrides causal"),
				Optional("grouped_heads", false, "grouped-query attention: k and v may have fewer heads than q, each shared by an equal number of consecutive heads of q"),
				Optional("heads_first", false, "k and v are [batch, heads, keys, dim], as caches of past keys store them"),
			},
			Extensions: []Extension{
				{Name: "grouped_heads", Doc: "k and v have fewer heads than q", Arguments: []string{"grouped_heads"}},
				{Name: "causal_from_end", Doc: "the causal mask is aligned to the last key", Arguments: []string{"causal_from_end"}},
				{Name: "heads_first", Doc: "k and v have their heads before their keys", Arguments: []string{"heads_first"}},
			},
			Outputs: oneOutput(), DTypes: Floats, Bound: Bound{Epsilons: 32, Of: OfLargestResult},
			Infer: inferAttention,
			Work: func(c *Call) int {
				q, v := c.In[0].Dims, c.keysFirst(2)
				return cappedProduct(q[0], q[1], q[2], max(v[1], 1), q[3]+v[3])
			},
		},
	}
}

// splitMatrix reads dims as [batch..., outer, inner], or with those two swapped.
// A vector has only an inner dim.
func splitMatrix(dims []int, swapped bool) (batch, outer []int, inner int) {
	switch n := len(dims); {
	case n == 1:
		return nil, nil, dims[0]
	case swapped:
		return dims[:n-2], dims[n-1:], dims[n-2]
	default:
		return dims[:n-2], dims[n-2 : n-1], dims[n-1]
	}
}

func inferMatmul(c *Call) error {
	if err := c.checkSameDType(); err != nil {
		return err
	}
	dtype := c.In[0].DType
	if dtype == attr.Int8 {
		dtype = attr.Int32
	}
	if c.anyRankUnknown() {
		return c.giveUnknownRank(dtype)
	}
	for i, flag := range [...]string{"transpose_x", "transpose_y"} {
		switch c.In[i].Rank() {
		case 0:
			return Invalidf(c.Op.Inputs[i].Name, "got a 0-d tensor; want a vector or matrices (multiply takes a single number)")
		case 1:
			c.Attrs.Set(flag, attr.Of(false))
		}
	}
	return c.inferProductShape(dtype, c.Attrs.Bool("transpose_x"), c.Attrs.Bool("transpose_y"))
}

// inferProductShape describes the product of the first two inputs, which are vectors or matrices.
func (c *Call) inferProductShape(dtype attr.DataType, transposeX, transposeY bool) error {
	x, y, out := c.In[0], c.In[1], &c.Out[0]
	xBatch, rows, xInner := splitMatrix(x.Dims, transposeX)
	yBatch, columns, yInner := splitMatrix(y.Dims, !transposeY)
	if !dimsAgree(xInner, yInner) {
		return Invalidf("", "shapes %v and %v do not multiply: the inner dims must be equal, but x has %d and y has %d",
			shapeText(x.Dims), shapeText(y.Dims), xInner, yInner)
	}
	if err := BroadcastInferMeta(dtype, out, &Tensor{Dims: xBatch}, &Tensor{Dims: yBatch}); err != nil {
		return Invalidf("", "the batch dims of %v and %v differ: %w", shapeText(x.Dims), shapeText(y.Dims), err)
	}
	out.derive(x, dtype, append(append(out.Dims, rows...), columns...)...)
	return nil
}

func inferLinear(c *Call) error {
	if err := c.checkSameDType(); err != nil {
		return err
	}
	width, err := c.inferLinearShape(c.In[0].DType)
	if err != nil {
		return err
	}
	return c.checkVector(2, width, "output")
}

// inferLinearShape describes the output from the first two inputs, and returns its last dim.
func (c *Call) inferLinearShape(dtype attr.DataType) (int, error) {
	x, weight, out := c.In[0], c.In[1], &c.Out[0]
	if c.anyRankUnknown() {
		return Unknown, c.giveUnknownRank(dtype)
	}
	if x.Rank() == 0 {
		return 0, Invalidf("x", "got a 0-d tensor; want [..., in]")
	}
	transposed, form := c.Attrs.Bool("transpose_weight"), "[in, out]"
	if transposed {
		form = "[out, in]"
	}
	if err := c.checkRank(1, 2, form); err != nil {
		return 0, err
	}
	_, width, inner := splitMatrix(weight.Dims, !transposed)
	last := x.Rank() - 1
	if !dimsAgree(x.Dims[last], inner) {
		return 0, Invalidf("weight", "got shape %v; want %s with in = %d, the last dim of x (transpose_weight swaps the two)",
			shapeText(weight.Dims), form, x.Dims[last])
	}
	out.Set(dtype, x.Layout, x.Dims...)
	out.Dims[last] = width[0]
	if last > 0 {
		out.LoD = x.LoD
	}
	return width[0], nil
}

func inferAttention(c *Call) error {
	if err := c.checkSameDType(); err != nil {
		return err
	}
	if c.anyRankUnknown() {
		return c.giveUnknownRank(c.In[0].DType)
	}
	for i := range 3 {
		form := "[batch, tokens, heads, dim]"
		if i > 0 && c.Attrs.Bool("heads_first") {
			form = "[batch, heads, keys, dim]"
		}
		if err := c.checkRank(i, 4, form); err != nil {
			return err
		}
	}
	q, k, v := c.In[0].Dims, c.keysFirst(1), c.keysFirst(2)
	batch, keys, heads, keyHeads := max(q[0], k[0]), k[1], q[2], k[2]
	if !c.Attrs.Bool("grouped_heads") {
		if heads == Unknown {
			heads = keyHeads
		}
		keyHeads = heads
	} else if heads != Unknown && keyHeads != Unknown && keyHeads != heads && (keyHeads == 0 || heads%keyHeads != 0) {
		return Invalidf("k", "got shape %v; want a number of heads that divides the %d of q", shapeText(c.In[1].Dims), heads)
	}
	if !dimsAgree(q[0], k[0]) || !dimsAgree(keyHeads, k[2]) || !dimsAgree(q[3], k[3]) {
		return Invalidf("k", "got shape %v; want %s, with the batch, heads and dim of q", shapeText(c.In[1].Dims), c.keysForm(q[0], "keys", keyHeads, q[3]))
	}
	if !dimsAgree(batch, v[0]) || !dimsAgree(keys, v[1]) || !dimsAgree(keyHeads, v[2]) {
		return Invalidf("v", "got shape %v; want %s, with the batch, keys and heads of k", shapeText(c.In[2].Dims), c.keysForm(batch, keys, keyHeads, "dim"))
	}
	if mask, scores := c.In[3], []int{batch, heads, q[1], keys}; mask != nil && !expandsTo(mask.Dims, scores) {
		return Invalidf("mask", "got shape %v; want one that broadcasts to %v, as [batch, heads, queries, keys]", shapeText(mask.Dims), shapeText(scores))
	}
	switch scale := c.Attrs.Float("scale"); {
	case math.IsNaN(scale) || math.Abs(scale) > math.MaxFloat32:
		return Invalidf("scale", "got %v; want a number that is finite as a float32", scale)
	case scale == 0 && q[3] != Unknown:
		c.Attrs.Set("scale", attr.Of(1/math.Sqrt(float64(max(q[3], 1)))))
	}
	c.Out[0].derive(c.In[0], c.In[0].DType, batch, q[1], heads, v[3])
	if c.Runtime {
		c.simplifyAttention()
	}
	return nil
}

// keysFirst returns the dims of attention's k or v as [batch, keys, heads, dim].
func (c *Call) keysFirst(input int) [4]int {
	dims := [4]int(c.In[input].Dims)
	if c.Attrs.Bool("heads_first") {
		dims[1], dims[2] = dims[2], dims[1]
	}
	return dims
}

// keysForm writes a shape for k or v, in the call's order.
func (c *Call) keysForm(batch, keys, heads, dim any) string {
	if c.Attrs.Bool("heads_first") {
		keys, heads = heads, keys
	}
	return fmt.Sprintf("[%v,%v,%v,%v]", batch, keys, heads, dim)
}

// simplifyAttention drops the extensions that make no difference, so that more
// kernels can serve. Where causal_from_end stays, causal is set too.
func (c *Call) simplifyAttention() {
	q, k := c.In[0].Dims, c.keysFirst(1)
	if c.Attrs.Bool("grouped_heads") && q[2] == k[2] {
		c.Attrs.Set("grouped_heads", attr.Of(false))
	}
	if queries, keys := q[1], k[1]; c.Attrs.Bool("causal_from_end") {
		c.Attrs.Set("causal", attr.Of(queries > 1))
		c.Attrs.Set("causal_from_end", attr.Of(queries > 1 && queries != keys))
	}
}

// expandsTo reports whether dims broadcast to target without changing it.
func expandsTo(dims, target []int) bool {
	if len(dims) > len(target) {
		return false
	}
	for i, want := range target[len(target)-len(dims):] {
		if dims[i] != 1 && !dimsAgree(dims[i], want) {
			return false
		}
	}
	return true
}

func detOp() *Op {
	return &Op{
		Name:    "det",
		Doc:     "gives the determinants of square matrices, by Gaussian elimination with partial pivoting, in float64.",
		Example: "x='[[1,2],[3,4]]'",
		Inputs:  []Input{{Name: "x", Doc: "[..., n, n]"}},
		Outputs: oneOutput(), DTypes: Floats, Exact: true,
		Infer: func(c *Call) error {
			x, batch := c.In[0], c.In[0].Rank()-2
			switch {
			case x.UnknownRank:
				return c.giveUnknownRank(x.DType)
			case batch < 0 || !dimsAgree(x.Dims[batch], x.Dims[batch+1]):
				return Invalidf("x", "got shape %v; want square matrices, as [..., n, n]", shapeText(x.Dims))
			}
			c.Out[0].derive(x, x.DType, x.Dims[:batch]...)
			return nil
		},
		Work: func(c *Call) int {
			x := c.In[0]
			return max(c.Out[0].Len(), cappedProduct(x.Len(), x.Dims[x.Rank()-1]))
		},
	}
}

// Package meta defines the ops, and does their shape inference, which Paddle
// calls InferMeta.
//
// An [Op] declares an op's inputs, attributes and outputs, and [Ops] returns the
// standard ones. A backend defines a custom op with the same type. [Call.Infer]
// checks a call's arguments, and works out the dims, dtype, layout and [LoD] of
// its outputs. It sees only descriptions of tensors ([Tensor]), never their elements.
package meta

import (
	"math"
	"math/bits"
	"slices"

	"github.com/opkit/opkit/attr"
)

// Unknown is a dim that is not known yet, while a graph is being built.
const Unknown = -1

// Tensor describes a dense, row-major tensor.
type Tensor struct {
	Dims   []int
	LoD    LoD
	DType  attr.DataType
	Layout attr.Layout
	// UnknownRank says that not even the number of dims is known. Dims is then empty.
	UnknownRank bool
}

// Rank is the number of dims.
func (t *Tensor) Rank() int { return len(t.Dims) }

// Len is the number of elements, or Unknown.
func (t *Tensor) Len() int {
	if t.UnknownRank {
		return Unknown
	}
	return Product(t.Dims)
}

// Product multiplies dims. It gives Unknown if any of them is.
func Product(dims []int) int {
	n := 1
	for _, dim := range dims {
		if dim < 0 {
			return Unknown
		}
		n *= dim
	}
	return n
}

// Set describes a tensor with no LoD. It copies dims into the storage that t has.
func (t *Tensor) Set(dtype attr.DataType, layout attr.Layout, dims ...int) {
	t.Dims = append(t.Dims[:0], dims...)
	t.LoD, t.DType, t.Layout, t.UnknownRank = nil, dtype, layout, false
}

// SetLike makes t describe the same as other, LoD included.
func (t *Tensor) SetLike(other *Tensor) {
	t.Set(other.DType, other.Layout, other.Dims...)
	t.LoD, t.UnknownRank = other.LoD, other.UnknownRank
}

// Clone returns a copy that shares no memory with t.
func (t Tensor) Clone() Tensor {
	levels := t.LoD
	t.Dims, t.LoD = slices.Clone(t.Dims), nil
	for _, level := range levels {
		t.LoD = append(t.LoD, slices.Clone(level))
	}
	return t
}

// String gives the form "float32[2,3]", with "@NHWC" for a layout other than NCHW.
func (t Tensor) String() string {
	text := t.DType.String() + attr.Ints(t.Dims...).String()
	if t.UnknownRank {
		text = t.DType.String() + "[...]"
	}
	if t.Layout != attr.NCHW && t.Layout != attr.AnyLayout {
		text += "@" + t.Layout.String()
	}
	return text
}

// Check reports whether such a tensor can exist: it has a dtype, a rank of at
// most attr.MaxRank, a size that does not overflow and, at run time, known dims.
func (t *Tensor) Check(config Config) error {
	bytes := uint64(t.DType.Size())
	switch {
	case bytes == 0:
		return Invalidf("dtype", "%v is not a type of element", t.DType)
	case !t.Layout.Valid():
		return Invalidf("layout", "%v is not a layout", t.Layout)
	case len(t.Dims) > attr.MaxRank:
		return Invalidf("", "rank %d is above the limit of %d", len(t.Dims), attr.MaxRank)
	}
	for _, dim := range t.Dims {
		if dim < 0 && (dim != Unknown || config.Runtime) {
			return Invalidf("", "shape %v has the negative dim %d", attr.Ints(t.Dims...), dim)
		}
		// An empty tensor is held to the same limit, so that no stride overflows.
		var high uint64
		if high, bytes = bits.Mul64(bytes, uint64(max(dim, 1))); high != 0 || bytes > math.MaxInt64 {
			return Invalidf("", "%v is too large: its size overflows 64 bits", *t)
		}
	}
	return nil
}

// LoD (level of detail) groups a tensor's rows into sequences. Each level lists
// offsets into the next one, and the last lists offsets into the rows.
type LoD [][]int

// Check reports whether l fits a tensor of the given dims.
func (l LoD) Check(dims []int) error {
	if len(l) > 0 && len(dims) == 0 {
		return Invalidf("lod", "a 0-d tensor has no rows to group")
	}
	for i, level := range slices.Backward(l) {
		end := dims[0]
		if i+1 < len(l) {
			end = len(l[i+1]) - 1
		}
		if len(level) == 0 || level[0] != 0 || !slices.IsSorted(level) || end != Unknown && level[len(level)-1] != end {
			return Invalidf("lod", "level %d is %v; want offsets that rise from 0 to %d", i, attr.Ints(level...), end)
		}
	}
	return nil
}

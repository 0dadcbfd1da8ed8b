package meta

import (
	"math"

	"github.com/opkit/opkit/attr"
)

// These are the InferMeta functions of phi's nullary_infermeta.h. Those whose
// sizes may come from a tensor take a Config: such sizes are Unknown until run time.

// CreateInferMetaBase describes a new tensor. A dim may be Unknown.
func CreateInferMetaBase(shape []int, dtype attr.DataType, layout attr.Layout, out *Tensor) error {
	if out == nil {
		return nilOut()
	}
	out.Set(dtype, layout, shape...)
	return out.Check(Config{})
}

// CreateInferMeta describes the output of full and empty.
func CreateInferMeta(shape attr.IntArray, dtype attr.DataType, out *Tensor, config Config) error {
	if out == nil {
		return nilOut()
	}
	out.Set(dtype, attr.NCHW, shape.Values...)
	for i, dim := range out.Dims {
		if shape.FromTensor && !config.Runtime {
			out.Dims[i] = Unknown
		} else if dim < 0 {
			return Invalidf("shape", "%v has the negative dim %d; want dims of 0 or more", attr.Ints(shape.Values...), dim)
		}
	}
	return out.Check(config)
}

// AssignValueInferMeta describes the output of assign_value.
func AssignValueInferMeta(shape attr.IntArray, dtype attr.DataType, out *Tensor, config Config) error {
	return CreateInferMeta(shape, dtype, out, config)
}

// CreateIntArrayInferMeta describes the output of full_int_array: a vector as long as data.
func CreateIntArrayInferMeta(data attr.IntArray, dtype attr.DataType, out *Tensor) error {
	return CreateInferMetaBase([]int{len(data.Values)}, dtype, attr.NCHW, out)
}

// EyeInferMeta describes the output of eye. With -1 columns it is square.
func EyeInferMeta(numRows, numColumns attr.Scalar, dtype attr.DataType, out *Tensor, config Config) error {
	rows, err := sizeOf("num_rows", numRows, config)
	if err != nil {
		return err
	}
	columns := rows
	if n, err := numColumns.Int(); err != nil || n != -1 || config.defers(numColumns) {
		if columns, err = sizeOf("num_columns", numColumns, config); err != nil {
			return err
		}
	}
	return CreateInferMetaBase([]int{rows, columns}, dtype, attr.NCHW, out)
}

// GaussianInferMeta describes the output of gaussian. The seed plays no part.
func GaussianInferMeta(shape attr.IntArray, mean, std float64, dtype attr.DataType, out *Tensor, config Config) error {
	if err := CreateInferMeta(shape, dtype, out, config); err != nil {
		return err
	}
	if _, err := finiteIn(dtype, "mean", attr.ScalarOf(mean)); err != nil {
		return err
	}
	if std < 0 {
		return Invalidf("std", "got %v; want 0 or more", std)
	}
	_, err := finiteIn(dtype, "std", attr.ScalarOf(std))
	return err
}

// TruncatedGaussianRandomInferMeta describes the output of truncated_gaussian_random.
func TruncatedGaussianRandomInferMeta(shape attr.IntArray, mean, std float64, dtype attr.DataType, out *Tensor, config Config) error {
	if err := GaussianInferMeta(shape, mean, std, dtype, out, config); err != nil {
		return err
	}
	if _, err := finiteIn(dtype, "std", attr.ScalarOf(math.Abs(mean)+2*std)); err != nil {
		return Invalidf("std", "%v ± 2*%v reaches beyond the finite values of %v", mean, std, dtype)
	}
	return nil
}

// UniformRandomInferMeta describes the output of uniform.
func UniformRandomInferMeta(shape attr.IntArray, dtype attr.DataType, out *Tensor, config Config) error {
	return CreateInferMeta(shape, dtype, out, config)
}

// RandintInferMeta describes the output of randint. All of [low, high) must fit dtype.
func RandintInferMeta(low, high int, shape attr.IntArray, dtype attr.DataType, out *Tensor, config Config) error {
	if low >= high {
		return Invalidf("high", "got %d; want more than low, which is %d", high, low)
	}
	if err := CreateInferMeta(shape, dtype, out, config); err != nil {
		return err
	}
	if _, err := attr.ScalarOf(low).To(dtype); err != nil {
		return &ArgError{Arg: "low", Err: err}
	}
	if _, err := attr.ScalarOf(high - 1).To(dtype); err != nil {
		return Invalidf("high", "%d is too high, as %w", high, err)
	}
	return nil
}

// RandpermInferMeta describes the output of randperm. Every number below n must be exact in dtype.
func RandpermInferMeta(n int, dtype attr.DataType, out *Tensor) error {
	if n < 0 {
		return negativeSize("n", n)
	}
	if err := CreateInferMetaBase([]int{n}, dtype, attr.NCHW, out); err != nil {
		return err
	}
	if last := lastExactInteger(dtype); n-1 > last {
		return Invalidf("n", "%v counts exactly only up to %d; got %d, want at most %d or a wider dtype", dtype, last, n, last+1)
	}
	return nil
}

// PRecvInferMeta describes the output of p_recv, whose rank only the message tells.
func PRecvInferMeta(peer int, dtype attr.DataType, out *Tensor) error {
	switch {
	case out == nil:
		return nilOut()
	case peer < 0:
		return Invalidf("peer", "got %d; want a rank of 0 or more", peer)
	}
	*out = Tensor{DType: dtype, Layout: attr.NCHW, UnknownRank: true}
	return out.Check(Config{})
}

// PRecvArrayInferMeta describes each output of p_recv_array, as PRecvInferMeta does.
func PRecvArrayInferMeta(peer int, dtype attr.DataType, outShape []int, out *Tensor) error {
	valid := len(outShape) > 0
	for _, dim := range outShape {
		valid = valid && dim >= 1
	}
	if !valid {
		return Invalidf("out_shape", "got %v; want one or more entries, each at least 1", attr.Ints(outShape...))
	}
	return PRecvInferMeta(peer, dtype, out)
}

// TrilIndicesInferMeta describes the output of tril_indices: [2, N] for the N
// cells with column - row <= offset.
func TrilIndicesInferMeta(rows, cols, offset int, dtype attr.DataType, out *Tensor) error {
	return triangleInferMeta("rows", rows, "cols", cols, offset, dtype, out)
}

// TriuIndicesInferMeta describes the output of triu_indices: [2, N] for the N
// cells with column - row >= offset.
func TriuIndicesInferMeta(row, col, offset int, dtype attr.DataType, out *Tensor) error {
	// They are the lower triangle of the transpose.
	return triangleInferMeta("col", col, "row", row, -max(offset, -math.MaxInt), dtype, out)
}

func triangleInferMeta(rowsArg string, rows int, colsArg string, cols, offset int, dtype attr.DataType, out *Tensor) error {
	switch {
	case rows < 0:
		return negativeSize(rowsArg, rows)
	case cols < 0:
		return negativeSize(colsArg, cols)
	case rows == 0 || cols == 0 || offset <= -rows:
		return CreateInferMetaBase([]int{2, 0}, dtype, attr.NCHW, out)
	}
	// Rows that are not empty start at the width first, and grow until they are full.
	height, first := rows+min(offset, 0), min(max(offset, 0), cols-1)+1
	growing := min(cols-first, height)
	if trapezoid(float64(height), float64(growing), float64(first), float64(cols)) > 0x1p61 {
		return Invalidf("", "the triangle is too large: its size overflows 64 bits")
	}
	if err := CreateInferMetaBase([]int{2, trapezoid(height, growing, first, cols)}, dtype, attr.NCHW, out); err != nil {
		return err
	}
	if index := max(rows, first+min(growing, height-1)) - 1; index > lastExactInteger(dtype) {
		return Invalidf("dtype", "the index %d does not fit %v; want a wider dtype", index, dtype)
	}
	return nil
}

func trapezoid[T int | float64](height, growing, first, full T) T {
	return growing*first + growing*(growing-1)/2 + (height-growing)*full
}

// defers reports whether the value of s is not known yet.
func (c Config) defers(s attr.Scalar) bool { return s.FromTensor() && !c.Runtime }

func sizeOf(arg string, s attr.Scalar, config Config) (int, error) {
	if config.defers(s) {
		return Unknown, nil
	}
	n, err := s.Int()
	switch {
	case err != nil:
		return 0, &ArgError{Arg: arg, Err: err}
	case n < 0:
		return 0, negativeSize(arg, n)
	}
	return n, nil
}

func nilOut() error { return Invalidf("out", "it is nil; want a Tensor to describe") }

func negativeSize(arg string, n int) error {
	return Invalidf(arg, "got %d; want a size of 0 or more", n)
}

// finiteIn converts s to dtype, and refuses infinities and NaN too.
func finiteIn(dtype attr.DataType, arg string, s attr.Scalar) (attr.Scalar, error) {
	s, err := s.To(dtype)
	switch {
	case err != nil:
		return s, &ArgError{Arg: arg, Err: err}
	case math.IsInf(s.Float(), 0) || math.IsNaN(s.Float()):
		return s, Invalidf(arg, "got %v; want a finite number", s.Float())
	}
	return s, nil
}

// lastExactInteger ends the run of whole numbers from 0 that dtype holds exactly.
func lastExactInteger(dtype attr.DataType) int {
	switch dtype {
	case attr.Bool:
		return 1
	case attr.BFloat16:
		return 1 << 8
	case attr.Float16:
		return 1 << 11
	case attr.Float32, attr.Complex64:
		return 1 << 24
	case attr.Float64, attr.Complex128:
		return 1 << 53
	case attr.Uint8, attr.Uint16, attr.Uint32:
		return 1<<(8*dtype.Size()) - 1
	}
	return math.MaxInt >> (64 - 8*dtype.Size())
}

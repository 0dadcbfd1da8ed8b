package quant

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// sampleBytes repeat with a period that fits no tile.
var sampleBytes = func() (all [256]byte) {
	for i := range all {
		all[i] = byte(37*i + 11)
	}
	return all
}()

// Samples returns calls of one of the ProductKernels that reach every shape of tile, with bytes of the whole range.
func Samples(op string, dtype attr.DataType) (calls []*kernelapi.Call) {
	const depth = 3 * quadLen
	shapes := [][3]int{{2*simd.TileRows + 1, simd.TileBytes + quadLen, 3 * panelWidth}} // rows, depth and columns
	for columns := panelWidth; columns <= chunkWidth; columns += panelWidth {
		for rows := 1; rows <= tileRows; rows++ {
			shapes = append(shapes, [3]int{rows, depth, columns})
		}
	}
	tensor := func(dtype attr.DataType, dims ...int) kernelapi.Tensor {
		t := kernelapi.Tensor{Tensor: meta.Tensor{DType: dtype, Dims: dims}, Data: make([]byte, meta.Product(dims)*dtype.Size())}
		for left := t.Data; len(left) > 0; {
			left = left[copy(left, sampleBytes[1:]):]
		}
		return t
	}
	attrs := meta.Attrs{
		{Name: "transpose_x", Value: attr.Of(false)}, {Name: "transpose_y", Value: attr.Of(false)}, {Name: "transpose_weight", Value: attr.Of(false)},
		{Name: "strides", Value: attr.Of(attr.Ints(1, 1))}, {Name: "dilations", Value: attr.Of(attr.Ints(1, 1))},
		{Name: "paddings", Value: attr.Of(attr.Ints(0, 0, 0, 0))}, {Name: "groups", Value: attr.Of(int64(1))}, {Name: "formula", Value: attr.Of("")},
	}
	result := attr.Int32
	if op == "quantized_linear" || op == "quantized_conv2d" {
		result = attr.Float32
	}
	for _, shape := range shapes {
		rows, depth, columns := shape[0], shape[1], shape[2]
		w := tensor(dtype, depth, columns)
		if op == "conv2d_integer" || op == "quantized_conv2d" {
			w.Dims = []int{columns, depth, 1, 1}
		}
		in := append(make([]kernelapi.Tensor, 0, firstOperand+1), tensor(dtype, 1, 1, rows, depth), w)
		calls = append(calls, &kernelapi.Call{Op: op, In: in[:cap(in)], Out: []kernelapi.Tensor{tensor(result, 1, 1, rows, columns)}, Attrs: attrs})
	}
	return calls
}

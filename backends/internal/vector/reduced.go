package vector

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/conv"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func init() { variantFamily(reducedVariants) }

// reducedVariants are the products and convolutions that use bfloat16 instructions.
func reducedVariants(m machine) (variants []variant) {
	for _, unit := range gemm.PairUnits(m.isa) {
		for _, k := range withMinWork(productMinWork, slices.Concat(
			productsOf(m.isa, gemm.Float32(m.isa).Reduced(unit)), productsOf(m.isa, gemm.BFloat16(m.isa).Reduced(unit)), conv.ReducedKernels(m.isa, unit),
		)) {
			k.Features, k.Precision = unit.Features, attr.BFloat16
			variants = append(variants, variant{k, func() []*kernelapi.Call { return wholeNumberProducts(&k) }})
		}
	}
	return variants
}

// wholeNumberProducts returns calls of k in which nothing is rounded before the result. They have three tiles of rows and of columns.
func wholeNumberProducts(k *kernelapi.Kernel) []*kernelapi.Call {
	const rows, depth, columns = 33, 34, 35
	tensor := func(dims ...int) kernelapi.Tensor {
		t := kernelapi.Tensor{Tensor: meta.Tensor{DType: k.DType, Dims: dims}, Data: make([]byte, meta.Product(dims)*k.DType.Size())}
		for i := range t.Len() {
			if x := float32(i*i%13 - 6); k.DType == attr.Float32 {
				kernelapi.Values[float32](t)[i] = x
			} else {
				kernelapi.Values[attr.BF16](t)[i] = attr.NewBF16(x)
			}
		}
		return t
	}
	x, weight, out := []int{1, 1, rows, depth}, []int{depth, columns}, []int{1, 1, rows, columns}
	if k.Layout != attr.AnyLayout { // with two taps, so that windows are gathered
		x, weight = []int{1, 1, rows + 1, depth}, []int{columns, depth, 1, 2}
	}
	if k.Layout == attr.NCHW {
		x, out = []int{1, depth, 1, rows + 1}, []int{1, columns, 1, rows}
	}
	in := []kernelapi.Tensor{tensor(x...), tensor(weight...), {}}
	return []*kernelapi.Call{{Op: k.Op, In: in, Out: []kernelapi.Tensor{tensor(out...)}, Attrs: meta.Attrs{
		{Name: "transpose_x", Value: attr.Of(false)}, {Name: "transpose_y", Value: attr.Of(false)}, {Name: "transpose_weight", Value: attr.Of(false)},
		{Name: "strides", Value: attr.Of(attr.Ints(1, 1))}, {Name: "dilations", Value: attr.Of(attr.Ints(1, 1))},
		{Name: "paddings", Value: attr.Of(attr.Ints(0, 0, 0, 0))}, {Name: "groups", Value: attr.Of(int64(1))}, {Name: "data_format", Value: attr.Of(k.Layout)},
		{Name: "activation", Value: attr.Of("relu")}, {Name: "formula", Value: attr.Of("relu(x0)")},
	}}}
}

package vector

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/quant"
	"github.com/opkit/opkit/kernelapi"
)

func init() {
	family(quantizedKernels)
	variantFamily(dotProductVariants)
}

func quantizedKernels(m machine) []kernelapi.Kernel {
	return slices.Concat(
		withMinWork(castMinWork, quant.ConversionKernels(m.isa)),
		withMinWork(productMinWork, append(quant.ProductKernels(m.isa), quant.LowBitKernel(m.isa))),
	)
}

func dotProductVariants(m machine) (variants []variant) {
	for _, k := range withMinWork(productMinWork, append(quant.TileKernels(m.isa), quant.DotKernels(m.isa)...)) {
		variants = append(variants, variant{k, func() []*kernelapi.Call { return quant.Samples(k.Op, k.DType) }})
	}
	return variants
}

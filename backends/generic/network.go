package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

func networkKernels() []kernelapi.Kernel {
	return slices.Concat(
		forFloats(floatLayers[float32](), floatLayers[float64](),
			tileRule{"conv3d", tileConv}, tileRule{"conv2d_transpose", tileByImage}, tileRule{"conv3d_transpose", tileByImage},
			tileRule{"pool3d", tileByPlane}, tileRule{"max_pool3d_with_index", tileByPlane}, tileRule{"fold", tileByImage},
		),
		volumePools[int8](), volumePools[uint8](),
		interpolateKernels(), recurrentKernels(), integerProductKernels(),
	)
}

func floatLayers[T float]() []kernelapi.Kernel {
	return append(volumePools[T](),
		kernelOf[T]("conv3d", conv3d[T]),
		kernelOf[T]("conv2d_transpose", convTranspose[T]),
		kernelOf[T]("conv3d_transpose", convTranspose[T]),
		kernelOf[T]("fold", foldBlocks[T]),
		kernelOf[T]("grid_sample", gridSample[T]),
		kernelapi.Kernel{Op: "roi_align", DType: attr.DataTypeOf[T](), Run: roiAlign[T]},
		kernelOf[T]("quantize_linear", quantizeLinear[T]),
		kernelOf[T]("dequantize_linear", dequantizeLinear[T]),
	)
}

// tileByImage cuts only the batch of the first input.
func tileByImage(c *kernelapi.Call, axis int) []int {
	return onlyIf(axis == 0, []int{0, uncut, uncut}[:len(c.In)]...)
}

// integersOf reads an int32 or int64 tensor. An absent one gives nil.
func integersOf(c *kernelapi.Call, t kernelapi.Tensor) []int64 {
	if !t.Present() {
		return nil
	}
	return kernelapi.Values[int64](castTo(c, t, attr.Int64))
}

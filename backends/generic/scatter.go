package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/moves"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func scatterKernels() []kernelapi.Kernel {
	return slices.Concat(
		forAllDTypes("take_along_axis", moves.TakeAlongAxis), forAllDTypes("put_along_axis", scattering(moves.AlongAxis)),
		forAllDTypes("gather_nd", moves.Pick(moves.AtRows)), forAllDTypes("scatter_nd", scattering(moves.AtRows)),
		forAllDTypes("one_hot", moves.OneHot),
	)
}

// scattering makes a kernel that copies its first input, and combines its third with the cells that find names.
func scattering(find moves.Finder) func(*kernelapi.Call) error {
	return func(c *kernelapi.Call) error {
		cells, err := find(c)
		if err != nil {
			return err
		}
		updates, reduce := c.In[2], c.Attrs.Text("reduce")
		switch {
		case reduce == "assign":
			cells.Scatter(c, updates.Data)
			return nil
		case c.Attrs.Lookup("include_self") != nil && !c.Attrs.Bool("include_self"):
			cells.Scatter(c, neutralTo(c, updates, reduce))
		default:
			cells.Scatter(c, nil)
		}
		cells.Combine(c, updates.Data, cellCombiners[updates.DType][reduce])
		return nil
	}
}

// neutralTo returns elements that updates can be reduced onto without changing the result.
func neutralTo(c *kernelapi.Call, updates kernelapi.Tensor, reduce string) []byte {
	if reduce == "amax" || reduce == "amin" {
		return updates.Data
	}
	neutral := scratch.Make[byte](len(updates.Data))
	if reduce == "mul" {
		one, _ := attr.ScalarOf(1).To(updates.DType)
		c.Parallel(len(neutral), fillGrain, func(lo, hi int) { fillBytes(neutral[lo:hi], one) })
	}
	return neutral
}

var cellCombiners = map[attr.DataType]map[string]moves.Combiner{
	attr.Bool: combinersOf(maximum[uint8], minimum[uint8], maximum[uint8], minimum[uint8]),
	attr.Int8: realCombiners[int8](), attr.Int16: realCombiners[int16](), attr.Int32: realCombiners[int32](), attr.Int64: realCombiners[int64](),
	attr.Uint8: realCombiners[uint8](), attr.Uint16: realCombiners[uint16](), attr.Uint32: realCombiners[uint32](), attr.Uint64: realCombiners[uint64](),
	attr.Float16: halfCombiners[attr.F16](), attr.BFloat16: halfCombiners[attr.BF16](),
	attr.Float32: realCombiners[float32](), attr.Float64: realCombiners[float64](),
	attr.Complex64: complexCombiners(times64), attr.Complex128: complexCombiners(times128),
}

func combinersOf[T attr.Element](sum, product, larger, smaller func(x, y, out []T)) map[string]moves.Combiner {
	onBytes := func(loop func(x, y, out []T)) moves.Combiner {
		return func(cell, update []byte) {
			elements := attr.Elements[T](cell)
			loop(elements, attr.Elements[T](update), elements)
		}
	}
	return map[string]moves.Combiner{"add": onBytes(sum), "mul": onBytes(product), "amax": onBytes(larger), "amin": onBytes(smaller)}
}

func realCombiners[T realNumber]() map[string]moves.Combiner {
	return combinersOf(add[T], multiply[T], maximum[T], minimum[T])
}

func halfCombiners[H half]() map[string]moves.Combiner {
	return combinersOf(inFloat32[H](add), inFloat32[H](multiply), inFloat32[H](maximum), inFloat32[H](minimum))
}

func complexCombiners[C complex64 | complex128](times func(a, b C) C) map[string]moves.Combiner {
	product := func(x, y, out []C) {
		for i := range out {
			out[i] = times(x[i], y[i])
		}
	}
	return combinersOf(add[C], product, nil, nil)
}

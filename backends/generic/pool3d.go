package generic

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
)

func pool3dKernels() []kernelapi.Kernel {
	return slices.Concat(
		forFloats(volumePools[float32](), volumePools[float64](), tileRule{"pool3d", tileByPlane}, tileRule{"max_pool3d_with_index", tileByPlane}),
		volumePools[int8](), volumePools[uint8](),
	)
}

func volumePools[T float | int8 | uint8]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelOf[T]("pool3d", func(c *kernelapi.Call) { pool3d[T](c, c.Attrs.Text("pooling_type")) }),
		kernelOf[T]("max_pool3d_with_index", func(c *kernelapi.Call) { pool3d[T](c, "max") }),
	}
}

// A footprint is the pixels of a volume that one pooling window covers.
type footprint struct {
	first, taps, steps triple
	padded             int // the number of taps, with those in the padding
}

func (w *stencil) footprint(place, size triple) footprint {
	f := footprint{steps: w.dilations, padded: 1}
	for axis, step := range f.steps {
		start := place[axis]*w.strides[axis] - w.before[axis]
		tapsBelow := func(end int) int { return min(w.taps[axis], ceilDiv(max(end-start, 0), step)) }
		f.first[axis], f.taps[axis] = start+tapsBelow(0)*step, tapsBelow(size[axis])-tapsBelow(0)
		f.padded = int(min(float64(f.padded)*float64(tapsBelow(size[axis]+w.after[axis])), 1<<62))
	}
	return f
}

func adaptiveFootprint(place, size, places triple) footprint {
	f := footprint{steps: triple{1, 1, 1}}
	for axis, i := range place {
		f.first[axis] = i * size[axis] / places[axis]
		f.taps[axis] = ceilDiv((i+1)*size[axis], places[axis]) - f.first[axis]
	}
	f.padded = f.taps.product()
	return f
}

func pool3d[T float | int8 | uint8](c *kernelapi.Call, kind string) {
	format, adaptive := c.Attrs.Layout("data_format"), c.Attrs.Bool("adaptive")
	in, out, w := volumesOf[T](c.In[0], format), volumesOf[T](c.Out[0], format), stencilOf(c, c.Attrs.Ints("kernel_size"))
	var found volumes[int64]
	if len(c.Out) > 1 {
		found = volumesOf[int64](c.Out[1], format)
	}
	exclusive, lowest, steps := kind == "avg" && c.Attrs.Bool("exclusive"), lowestPooled[T](), 1
	for axis, taps := range w.taps {
		if adaptive {
			taps = ceilDiv(in.size[axis], taps)
		}
		steps *= min(taps, in.size[axis])
	}
	items := triple{out.count, out.first.rows, out.first.columns}
	c.Parallel(items.product(), grainFor(steps+32), func(lo, hi int) {
		meter := pace.Meter{Call: c}
		for item := lo; item < hi; item++ {
			at := items.point(item)
			image, channel, pixel := at[0], at[1], at[2]
			var f footprint
			if adaptive {
				f = adaptiveFootprint(out.size.point(pixel), in.size, out.size)
			} else {
				f = w.footprint(out.size.point(pixel), in.size)
			}
			sum, result, where := poolVolume(&meter, in.image(image).rowsFrom(channel, 1), in.size, &f, lowest)
			switch {
			case kind == "sum":
				result = T(sum)
			case exclusive:
				result = T(sum / float64(max(f.taps.product(), 1)))
			case kind == "avg":
				result = T(sum / float64(max(f.padded, 1)))
			case len(c.Out) > 1:
				*found.image(image).at(channel, pixel) = int64(where)
			}
			*out.image(image).at(channel, pixel) = result
		}
	})
}

func lowestPooled[T float | int8 | uint8]() T {
	lowest := math.Inf(-1)
	switch attr.DataTypeOf[T]() {
	case attr.Int8:
		lowest = math.MinInt8
	case attr.Uint8:
		lowest = 0
	}
	return T(lowest)
}

// poolVolume ranks NaN highest, and gives ties to the first pixel.
func poolVolume[T realNumber](meter *pace.Meter, channel matrix[T], size triple, f *footprint, lowest T) (sum float64, largest T, where int) {
	largest, where = lowest, -1
	for z := range f.taps[0] {
		for y := range f.taps[1] {
			pixel := size.index(triple{f.first[0] + z*f.steps[0], f.first[1] + y*f.steps[1], f.first[2]})
			for range f.taps[2] {
				meter.Count(1)
				v := channel.data[pixel*channel.columnStep]
				if where < 0 || !(v <= largest) && !math.IsNaN(float64(largest)) { //nolint:staticcheck // NaN counts as more
					largest, where = v, pixel
				}
				sum += float64(v)
				pixel += f.steps[2]
			}
		}
	}
	return sum, largest, where
}

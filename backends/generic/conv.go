package generic

import (
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func convKernels() []kernelapi.Kernel {
	return forFloats(convsOf[float32](), convsOf[float64](), convTiles...)
}

var convTiles = []tileRule{{"conv2d", tileConv}, {"pool2d", tileByPlane}}

func convsOf[T float]() []kernelapi.Kernel {
	return []kernelapi.Kernel{kernelOf[T]("conv2d", conv2d[T]), extended(kernelOf[T]("pool2d", pool2d[T]), "oversized_window")}
}

// images views a rank-4 tensor of either data format as matrices, one for each
// image, with a row for each channel and a column for each pixel.
type images[T float] struct {
	first                matrix[T]
	count, height, width int
}

func imagesOf[T float](c *kernelapi.Call, t kernelapi.Tensor) images[T] {
	data, d := kernelapi.Values[T](t), t.Dims
	if c.Attrs.Layout("data_format") == attr.NHWC {
		return images[T]{denseMatrix(data, d[1]*d[2], d[3]).transposed(), d[0], d[1], d[2]}
	}
	return images[T]{denseMatrix(data, d[1], d[2]*d[3]), d[0], d[2], d[3]}
}

func (im images[T]) image(i int) matrix[T] {
	return im.first.from(i * im.first.rows * im.first.columns)
}

// conv2d writes out the patches under a few output pixels, and multiplies the filters by them.
func conv2d[T float](c *kernelapi.Call) {
	in, out := imagesOf[T](c, c.In[0]), imagesOf[T](c, c.Out[0])
	shape, bias, groups := c.In[1].Dims, kernelapi.Values[T](c.In[2]), c.Attrs.Int("groups")
	filters, perGroup := denseMatrix(kernelapi.Values[T](c.In[1]), shape[0], shape[1]*shape[2]*shape[3]), shape[0]/groups
	window := convWindow{
		taps: [2]int(shape[2:]), strides: [2]int(c.Attrs.Ints("strides")), dilations: [2]int(c.Attrs.Ints("dilations")),
		paddings: [4]int(c.Attrs.Ints("paddings")), height: in.height, width: in.width,
	}
	most := min(out.first.columns, productSide, max(4, 8*pieceWork/max(filters.columns, 1)))
	blocks := ceilDiv(out.first.columns, most)
	c.Parallel(out.count*groups*blocks, grainFor(most*perGroup*filters.columns/4), func(lo, hi int) {
		worker, room := multiplier[T]{addDots: realDots[T], meter: pace.Meter{Call: c}}, scratch.Make[T](most*filters.columns)
		for item := lo; item < hi; item++ {
			image, group, first := item/blocks/groups, item/blocks%groups, item%blocks*most
			channels := in.image(image).rowsFrom(group*shape[1], shape[1])
			result := out.image(image).rowsFrom(group*perGroup, perGroup).columnsFrom(first, most)
			patches := denseMatrix(room, result.columns, filters.columns)
			for i := range patches.rows {
				copyPatch(&worker.meter, patches.row(i), channels, &window, (first+i)/out.width, (first+i)%out.width)
			}
			worker.multiply(result, filters.rowsFrom(group*perGroup, perGroup), patches)
			for i := 0; i < result.rows && bias != nil; i++ {
				worker.meter.Count(result.columns)
				for j := range result.columns {
					*result.at(i, j) += bias[group*perGroup+i]
				}
			}
		}
	})
}

// convWindow is the geometry of a filter on an image of the given height and width.
type convWindow struct {
	taps, strides, dilations [2]int
	paddings                 [4]int
	height, width            int
}

// copyPatch lists what lies under the filter at one output pixel, in the filter's own order.
func copyPatch[T float](meter *pace.Meter, patch []T, channels matrix[T], w *convWindow, outY, outX int) {
	for zeros := range pace.Chunks(meter.Call, patch) {
		clear(zeros)
	}
	area := w.taps[0] * w.taps[1]
	for tap := 0; tap < area && len(patch) > 0; tap++ {
		meter.Count(channels.rows)
		y := outY*w.strides[0] + tap/w.taps[1]*w.dilations[0] - w.paddings[0]
		x := outX*w.strides[1] + tap%w.taps[1]*w.dilations[1] - w.paddings[2]
		if y < 0 || y >= w.height || x < 0 || x >= w.width {
			continue
		}
		for lo, hi := range pace.Spans(meter.Call, channels.rows) {
			for channel := lo; channel < hi; channel++ {
				patch[channel*area+tap] = *channels.at(channel, y*w.width+x)
			}
		}
	}
}

// A span is a pooling window along one axis: the pixels that it covers, and how
// many places an average counts.
type span struct{ first, end, counted int }

func poolSpans(c *kernelapi.Call, axis, size, places int) []span {
	extent, stride, pads := c.Attrs.Ints("kernel_size")[axis], c.Attrs.Ints("strides")[axis], c.Attrs.Ints("paddings")[2*axis:]
	adaptive, exclusive := c.Attrs.Bool("adaptive"), c.Attrs.Bool("exclusive")
	spans, meter := scratch.Make[span](places), pace.Meter{Call: c}
	for i := range spans {
		meter.Count(1)
		first := i*stride - pads[0]
		end := min(first+extent, size+pads[1])
		if adaptive {
			first, end = i*size/places, ceilDiv((i+1)*size, places)
		}
		if spans[i] = (span{max(first, 0), min(end, size), end - first}); exclusive {
			spans[i].counted = spans[i].end - spans[i].first
		}
	}
	return spans
}

func pool2d[T float](c *kernelapi.Call) {
	in, out := imagesOf[T](c, c.In[0]), imagesOf[T](c, c.Out[0])
	down, across := poolSpans(c, 0, in.height, out.height), poolSpans(c, 1, in.width, out.width)
	channels, average := in.first.rows, c.Attrs.Text("pooling_type") == "avg"
	steps := out.width * (down[0].end - down[0].first) * (across[0].end - across[0].first)
	c.Parallel(out.count*out.height*channels, grainFor(steps), func(lo, hi int) {
		meter := pace.Meter{Call: c}
		for item := lo; item < hi; item++ {
			image, outY, channel := item/channels/out.height, item/channels%out.height, item%channels
			plane := matrix[T]{in.image(image).rowsFrom(channel, 1).data, in.height, in.width, in.width * in.first.columnStep, in.first.columnStep}
			rows, result := down[outY], out.image(image)
			for outX, columns := range across {
				*result.at(channel, outY*out.width+outX) = pool(&meter, plane, rows, columns, average)
			}
		}
	})
}

func pool[T float](meter *pace.Meter, plane matrix[T], rows, columns span, average bool) T {
	sum, largest := 0.0, T(math.Inf(-1))
	for y := rows.first; y < rows.end; y++ {
		for x := columns.first; x < columns.end; {
			end := min(x+pace.Stride, columns.end)
			for meter.Count(end - x); x < end; x++ {
				v := *plane.at(y, x)
				sum, largest = sum+float64(v), max(largest, v)
			}
		}
	}
	if average {
		return T(sum / float64(rows.counted*columns.counted))
	}
	return largest
}

func tileConv(c *kernelapi.Call, axis int) []int {
	if axis == 0 {
		return []int{0, uncut, uncut}
	}
	return onlyIf(axis == channelAxis(c) && c.Attrs.Int("groups") == 1, uncut, 0, 0)
}

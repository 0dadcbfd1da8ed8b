package generic

import (
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func conv3dKernels() []kernelapi.Kernel {
	return forFloats(volumeConvs[float32](), volumeConvs[float64](),
		tileRule{"conv3d", tileConv}, tileRule{"conv2d_transpose", tileByImage}, tileRule{"conv3d_transpose", tileByImage}, tileRule{"fold", tileByImage})
}

func volumeConvs[T float]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelOf[T]("conv3d", conv3d[T]),
		kernelOf[T]("conv2d_transpose", convTranspose[T]),
		kernelOf[T]("conv3d_transpose", convTranspose[T]),
		kernelOf[T]("fold", foldBlocks[T]),
	}
}

// A gridConv is a convolution that fills a regular grid of output pixels. An ordinary
// convolution is one. A transposed convolution has one for each remainder of the
// output's coordinates by the strides, with only the taps that reach those pixels.
type gridConv[T float] struct {
	places      triple
	first, step triple    // of the output pixels
	strides     triple    // of the input pixels
	offsets     []triple  // of each tap's input pixel, at the first place
	filters     matrix[T] // a row for each output channel, with the taps of each input channel in turn
}

func conv3d[T float](c *kernelapi.Call) {
	shape := c.In[1].Dims
	w := stencilOf(c, shape[2:])
	s := gridConv[T]{
		places: volumesOf[T](c.Out[0], c.Attrs.Layout("data_format")).size, step: triple{1, 1, 1}, strides: w.strides,
		filters: denseMatrix(kernelapi.Values[T](c.In[1]), shape[0], shape[1]*w.taps.product()),
	}
	if shape[1] > 0 {
		s.offsets = scratch.Make[triple](w.taps.product())
	}
	meter := pace.Meter{Call: c}
	for tap := range s.offsets {
		meter.Count(len(w.taps))
		for axis, k := range w.taps.point(tap) {
			s.offsets[tap][axis] = k*w.dilations[axis] - w.before[axis]
		}
	}
	s.run(c)
}

// A phase is the taps of a transposed window along one axis that reach the output
// pixels of one remainder, and for each the input pixel that reaches the first of those.
type phase struct{ taps, offsets []int }

// phases lists them by remainder, for an output of the given length.
func (w *stencil) phases(c *kernelapi.Call, axis, length int) []phase {
	stride := w.strides[axis]
	phases, meter := scratch.Make[phase](min(stride, length)), pace.Meter{Call: c}
	for tap := range w.taps[axis] {
		meter.Count(1)
		reach := tap*w.dilations[axis] - w.before[axis]
		if remainder := (reach%stride + stride) % stride; remainder < len(phases) {
			p := &phases[remainder]
			p.taps, p.offsets = append(p.taps, tap), append(p.offsets, (remainder-reach)/stride)
		}
	}
	return phases
}

func convTranspose[T float](c *kernelapi.Call) {
	shape, groups, weights := c.In[1].Dims, c.Attrs.Int("groups"), kernelapi.Values[T](c.In[1])
	w, size := stencilOf(c, shape[2:]), volumesOf[T](c.Out[0], c.Attrs.Layout("data_format")).size
	channels, perGroup, area := shape[0]/groups, shape[1], w.taps.product()
	if channels == 0 {
		w.taps = triple{}
	}
	phases := [3][]phase{w.phases(c, 0, size[0]), w.phases(c, 1, size[1]), w.phases(c, 2, size[2])}
	remainders := triple{len(phases[0]), len(phases[1]), len(phases[2])}
	meter := pace.Meter{Call: c}
	for i := range remainders.product() {
		pace.Check(c)
		s := gridConv[T]{first: remainders.point(i), step: w.strides, strides: triple{1, 1, 1}}
		for axis := range s.places {
			s.places[axis] = ceilDiv(size[axis]-s.first[axis], s.step[axis])
		}
		z, y, x := phases[0][s.first[0]], phases[1][s.first[1]], phases[2][s.first[2]]
		counts := triple{len(z.taps), len(y.taps), len(x.taps)}
		taps := scratch.Make[int](counts.product())
		s.offsets = scratch.Make[triple](len(taps))
		for tap := range taps {
			meter.Count(len(counts))
			p := counts.point(tap)
			taps[tap] = w.taps.index(triple{z.taps[p[0]], y.taps[p[1]], x.taps[p[2]]})
			s.offsets[tap] = triple{z.offsets[p[0]], y.offsets[p[1]], x.offsets[p[2]]}
		}
		s.filters = denseMatrix(scratch.Make[T](groups*perGroup*channels*len(taps)), groups*perGroup, channels*len(taps))
		c.Parallel(s.filters.rows, grainFor(s.filters.columns), func(lo, hi int) {
			meter := pace.Meter{Call: c}
			for filter := lo; filter < hi; filter++ {
				row := s.filters.row(filter)
				for channel := range channels {
					meter.Count(len(taps))
					from := weights[((filter/perGroup*channels+channel)*perGroup+filter%perGroup)*area:]
					for j, tap := range taps {
						row[channel*len(taps)+j] = from[tap]
					}
				}
			}
		})
		s.run(c)
	}
}

// run writes out the patches under a few output pixels, and multiplies some filters by them.
func (s *gridConv[T]) run(c *kernelapi.Call) {
	const mostFilters = 4 * productSide
	format, groups, bias := c.Attrs.Layout("data_format"), c.Attrs.Int("groups"), kernelapi.Values[T](c.In[2])
	in, out := volumesOf[T](c.In[0], format), volumesOf[T](c.Out[0], format)
	channels, perGroup, depth, places := in.first.rows/groups, out.first.rows/groups, s.filters.columns, s.places.product()
	most, rows := min(places, productSide, max(3, 2*pieceWork/max(depth, 1))), min(perGroup, mostFilters)
	tasks := triple{out.count * groups, ceilDiv(places, most), ceilDiv(perGroup, rows)}
	c.Parallel(tasks.product(), grainFor(most*rows*max(depth/4, 1)), func(lo, hi int) {
		worker, room, sums := multiplier[T]{addDots: realDots[T], meter: pace.Meter{Call: c}}, scratch.Make[T](most*depth), make([]T, rows*most)
		var pixels [productSide]int
		for item := lo; item < hi; item++ {
			task := tasks.point(item)
			image, group, first := task[0]/groups, task[0]%groups, task[1]*most
			patches := denseMatrix(room, min(most, places-first), depth)
			for i := range patches.rows {
				pixels[i] = out.size.index(s.copyPatch(&worker.meter, patches.row(i), in.image(image).rowsFrom(group*channels, channels), in.size, first+i))
			}
			filters, firstFilter := s.filters.rowsFrom(group*perGroup, perGroup).rowsFrom(task[2]*rows, rows), group*perGroup+task[2]*rows
			product, result := denseMatrix(sums, filters.rows, patches.rows), out.image(image)
			worker.multiply(product, filters, patches)
			for i := range product.rows {
				for j, sum := range product.row(i) {
					if bias != nil {
						sum += bias[firstFilter+i]
					}
					*result.at(firstFilter+i, pixels[j]) = sum
				}
			}
		}
	})
}

// copyPatch lists what lies under the taps at one place, and returns the output pixel there.
func (s *gridConv[T]) copyPatch(meter *pace.Meter, patch []T, channels matrix[T], size triple, place int) (pixel triple) {
	clear(patch)
	var corner triple
	for axis, i := range s.places.point(place) {
		corner[axis], pixel[axis] = i*s.strides[axis], s.first[axis]+i*s.step[axis]
	}
	for tap, offset := range s.offsets {
		meter.Count(channels.rows)
		if at := (triple{corner[0] + offset[0], corner[1] + offset[1], corner[2] + offset[2]}); size.holds(at) {
			from := channels.data[size.index(at)*channels.columnStep:]
			for channel := range channels.rows {
				patch[channel*len(s.offsets)+tap] = from[channel*channels.rowStep]
			}
		}
	}
	return pixel
}

// foldBlocks is a transposed convolution in which each tap has an image of its own, and a weight of 1.
func foldBlocks[T float](c *kernelapi.Call) {
	x, out, pads := kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0]), c.Attrs.Ints("paddings")
	w, size := stencilOf(c, c.Attrs.Ints("kernel_sizes")), tripleOf(c.Out[0].Dims[2:], 1)
	w.before, w.after = tripleOf(pads[:len(pads)/2], 0), tripleOf(pads[len(pads)/2:], 0)
	var places triple
	var phases [3][]phase
	for axis, stride := range w.strides {
		places[axis] = (size[axis]+w.before[axis]+w.after[axis]-(w.taps[axis]-1)*w.dilations[axis]-1)/stride + 1
		phases[axis] = w.phases(c, axis, size[axis])
	}
	// reaching calls visit with each tap that reaches a pixel along an axis, and the place of its window.
	reaching := func(axis, pixel int, visit func(tap, place int)) {
		p := &phases[axis][pixel%w.strides[axis]]
		for i, offset := range p.offsets {
			if place := pixel/w.strides[axis] + offset; place >= 0 && place < places[axis] {
				visit(p.taps[i], place)
			}
		}
	}
	c.Parallel(len(out), grainFor(4*w.taps.product()), func(lo, hi int) {
		meter := pace.Meter{Call: c}
		for i := lo; i < hi; i++ {
			blocks, pixel, sum := x[i/size.product()*w.taps.product()*places.product():], size.point(i%size.product()), 0.0
			reaching(0, pixel[0], func(tapZ, placeZ int) {
				reaching(1, pixel[1], func(tapY, placeY int) {
					meter.Count(w.taps[2])
					reaching(2, pixel[2], func(tapX, placeX int) {
						sum += float64(blocks[w.taps.index(triple{tapZ, tapY, tapX})*places.product()+places.index(triple{placeZ, placeY, placeX})])
					})
				})
			})
			out[i] = T(sum)
		}
	})
}

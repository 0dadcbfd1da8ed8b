package generic

import (
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/resize"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func interpolateKernels() []kernelapi.Kernel {
	blending := map[attr.DataType]kernelapi.Kernel{}
	for _, k := range forFloats(
		[]kernelapi.Kernel{kernelOf[float32]("interpolate", interpolate[float32])},
		[]kernelapi.Kernel{kernelOf[float64]("interpolate", interpolate[float64])},
	) {
		blending[k.DType] = k
	}
	bySize := map[int]func(*kernelapi.Call){
		1: pickNearest[uint8], 2: pickNearest[uint16], 4: pickNearest[uint32], 8: pickNearest[uint64], 16: pickNearest[complex128],
	}
	return forAllDTypes("interpolate", func(c *kernelapi.Call) error {
		dtype := c.In[0].DType
		if c.Attrs.Text("interp_method") != "nearest" {
			return blending[dtype].Run(c)
		}
		if len(c.Out[0].Data) > 0 {
			bySize[dtype.Size()](c)
		}
		return nil
	})
}

// A resampling sees a tensor as rows along the last axis that changes, whose elements are runs of the axes after it.
// Each output row is a blend of input rows, which is then resized. So nothing larger than a row lies in between.
type resampling struct {
	from, to []int            // the dims up to that axis
	blends   [][]resize.Blend // of each of those; nil if it stays as it is
	run      int
}

func resamplingOf(c *kernelapi.Call) *resampling {
	from, to := c.In[0].Dims, c.Out[0].Dims
	blends, last := make([][]resize.Blend, len(from)), -1
	for i, axis := range c.Attrs.Ints("axes") {
		if r := resize.AxisOf(c, i); !r.ChangesNothing() {
			blends[axis], last = blendsOf(c, &r), max(last, axis)
		}
	}
	if last < 0 {
		return &resampling{[]int{1}, []int{1}, [][]resize.Blend{{resize.Copy(0)}}, c.In[0].Len()}
	}
	return &resampling{from[:last+1], to[:last+1], blends[:last+1], meta.Product(from[last+1:])}
}

// blendsOf returns one for each output element.
func blendsOf(c *kernelapi.Call, r *resize.Axis) []resize.Blend {
	most := r.MostWeights()
	blends, weights := scratch.Make[resize.Blend](r.To), scratch.Make[float64](r.To*most)
	c.Parallel(r.To, grainFor(16*(most+1)), func(lo, hi int) {
		meter := pace.Meter{Call: c}
		for i := lo; i < hi; i++ {
			blends[i] = r.Blend(&meter, i, weights[i*most:][:most])
		}
	})
	return blends
}

// A source is an input row, by its first element, and its share in an output row.
type source struct {
	at     int
	weight float64
}

// sources lists those of an output row. There are none if it lies outside a crop.
func (r *resampling) sources(row int, list []source) []source {
	last := len(r.from) - 1
	list = append(list[:0], source{0, 1})
	step := r.from[last] * r.run
	for axis, blends := range slices.Backward(r.blends[:last]) {
		b, n := resize.Copy(row%r.to[axis]), len(list)
		if blends != nil {
			b = blends[b.First]
		}
		list = slices.Grow(list, n*len(b.Weights))[:n*len(b.Weights)]
		for i, weight := range slices.Backward(b.Weights) {
			for j, s := range list[:n] {
				list[i*n+j] = source{s.at + (b.First+i)*step, s.weight * weight}
			}
		}
		row, step = row/r.to[axis], step*r.from[axis]
	}
	return list
}

// A rowPart is the same stretch of the runs of some neighbouring elements.
type rowPart struct {
	sources       []source
	blends        []resize.Blend
	at            int // in the output
	offset, width int // within a run
}

// eachPart cuts the output into parts, and gives each thread's to a function that start returns.
func (r *resampling) eachPart(c *kernelapi.Call, start func() func(*rowPart)) {
	const partLen = 4096
	last := len(r.from) - 1
	across, rowsRead := r.blends[last], 1
	for _, blends := range r.blends[:last] {
		if blends != nil {
			rowsRead *= max(len(blends[len(blends)/2].Weights), 1)
		}
	}
	reads := max(ceilDiv(r.from[last], r.to[last]), len(across[len(across)/2].Weights))
	width := min(r.run, max(partLen/reads, 1))
	count := min(len(across), max(partLen/(reads*width), 1))
	parts := triple{meta.Product(r.to[:last]), ceilDiv(len(across), count), ceilDiv(r.run, width)}
	c.Parallel(parts.product(), grainFor(count*width*reads*rowsRead+32), func(lo, hi int) {
		var p rowPart
		fill := start()
		for i := lo; i < hi; i++ {
			at := parts.point(i)
			first := at[1] * count
			p.sources, p.blends = r.sources(at[0], p.sources), across[first:min(first+count, len(across))]
			p.offset = at[2] * width
			p.at, p.width = (at[0]*len(across)+first)*r.run+p.offset, min(width, r.run-p.offset)
			fill(&p)
		}
	})
}

// pickNearest moves elements of any dtype as Ts of their size.
func pickNearest[T attr.Element](c *kernelapi.Call) {
	r, x, out := resamplingOf(c), attr.Elements[T](c.In[0].Data), attr.Elements[T](c.Out[0].Data)
	outside := make([]T, 1)
	converter(attr.Float64, c.In[0].DType)(attr.Bytes([]float64{c.Attrs.Float("extrapolation_value")}), attr.Bytes(outside))
	fill := func(p *rowPart) {
		to := out[p.at:]
		for i, b := range p.blends {
			switch {
			case len(p.sources) == 0 || b.Weights == nil:
				for j := range p.width {
					to[i*r.run+j] = outside[0]
				}
			case r.run == 1:
				to[i] = x[p.sources[0].at+b.First]
			default:
				copy(to[i*r.run:][:p.width], x[p.sources[0].at+b.First*r.run+p.offset:])
			}
		}
	}
	r.eachPart(c, func() func(*rowPart) { return fill })
}

func interpolate[T float](c *kernelapi.Call) {
	r, x, out := resamplingOf(c), kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0])
	outside := T(c.Attrs.Float("extrapolation_value"))
	r.eachPart(c, func() func(*rowPart) {
		var row []float64
		meter := pace.Meter{Call: c}
		return func(p *rowPart) {
			first, end := blendedRange(p.blends)
			if size := (end - first) * p.width; len(row) < size {
				row = scratch.Make[float64](size)
			}
			blendRows(&meter, row[:(end-first)*p.width], x[first*r.run+p.offset:], p, r.run)
			for i, b := range p.blends {
				for j := range p.width {
					result := outside
					if len(p.sources) > 0 && b.Weights != nil {
						sum, at := 0.0, (b.First-first)*p.width+j
						for k, weight := range b.Weights {
							sum += float64(weight * row[at+k*p.width])
						}
						result = T(sum)
					}
					out[p.at+i*r.run+j] = result
				}
			}
		}
	})
}

// blendedRange returns the input elements that some blends read.
func blendedRange(blends []resize.Blend) (first, end int) {
	for _, b := range blends {
		switch {
		case b.Weights == nil:
		case end == 0:
			first, end = b.First, b.First+len(b.Weights)
		default:
			first, end = min(first, b.First), max(end, b.First+len(b.Weights))
		}
	}
	return first, end
}

// blendRows sets row to the weighted sum of a part's sources, of whose runs it takes only the part's width.
func blendRows[T float](meter *pace.Meter, row []float64, x []T, p *rowPart, run int) {
	clear(row)
	width := p.width
	if width == run {
		width = max(len(row), 1)
	}
	for _, s := range p.sources {
		meter.Count(len(row))
		for i := range len(row) / width {
			to := row[i*width:][:width]
			for j, v := range x[s.at+i*run:][:width] {
				to[j] += float64(s.weight * float64(v))
			}
		}
	}
}

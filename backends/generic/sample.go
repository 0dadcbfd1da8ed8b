package generic

import (
	"fmt"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/lanes"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/resize"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

func sampleKernels() []kernelapi.Kernel {
	return forFloats(samplers[float32](), samplers[float64]())
}

func samplers[T float]() []kernelapi.Kernel {
	return []kernelapi.Kernel{
		kernelOf[T]("grid_sample", gridSample[T]),
		{Op: "roi_align", DType: attr.DataTypeOf[T](), Run: roiAlign[T]},
	}
}

// channelBlock channels share the work of finding a position's neighbours.
const channelBlock = 32

// A gridReader turns the positions of grid_sample into pixels and weights.
type gridReader struct {
	mode, padding string
	alignCorners  bool
}

func gridSample[T float](c *kernelapi.Call) {
	in, out, grid := volumesOf[T](c.In[0], attr.NCHW), volumesOf[T](c.Out[0], attr.NCHW), kernelapi.Values[T](c.In[1])
	reader, axes := gridReader{c.Attrs.Text("mode"), c.Attrs.Text("padding_mode"), c.Attrs.Bool("align_corners")}, c.In[0].Rank()-2
	items := triple{out.count, ceilDiv(in.first.rows, channelBlock), out.first.columns}
	c.Parallel(items.product(), grainFor(min(in.first.rows+8, channelBlock)<<axes), func(lo, hi int) {
		var sources, spare, along []source
		for item := lo; item < hi; item++ {
			at := items.point(item)
			image, first, pixel := at[0], at[1]*channelBlock, at[2]
			sources = append(sources[:0], source{0, 1})
			step, start := 1, 0.0
			for i, position := range grid[(image*items[2]+pixel)*axes:][:axes] {
				if !isFinite(float64(position)) {
					start = math.NaN()
					break
				}
				along, spare = reader.neighbours(float64(position), in.size[2-i], along[:0]), spare[:0]
				for _, n := range along {
					for _, s := range sources {
						spare = append(spare, source{s.at + n.at*step, s.weight * n.weight})
					}
				}
				sources, spare, step = spare, sources, step*in.size[2-i]
			}
			channels, result := in.image(image).rowsFrom(first, channelBlock), out.image(image)
			for i := range channels.rows {
				sum, plane := start, channels.row(i)
				for _, s := range sources {
					sum += float64(s.weight * float64(plane[s.at]))
				}
				*result.at(first+i, pixel) = T(sum)
			}
		}
	})
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// neighbours appends the pixels along one axis that count at a position.
func (g *gridReader) neighbours(position float64, length int, list []source) []source {
	const far = 1 << 40
	position = min(max(position, -far), far)
	at := (float64((position+1)*float64(length)) - 1) / 2
	if g.alignCorners {
		at = (position + 1) / 2 * float64(length-1)
	}
	at = float64(at) // keeps the product out of the sums below
	add := func(pixel, weight float64) {
		if pixel = g.padded(pixel, length); pixel >= 0 && pixel < float64(length) && weight != 0 {
			list = append(list, source{int(pixel), weight})
		}
	}
	if g.mode != "bicubic" {
		at = g.padded(at, length)
	}
	switch below := math.Floor(at); g.mode {
	case "nearest":
		add(math.RoundToEven(at), 1)
	case "bilinear":
		add(below, 1-(at-below))
		add(below+1, at-below)
	default:
		for i := -1.0; i <= 2; i++ {
			add(below+i, resize.CubicWeight(math.Abs(at-below-i), -0.75))
		}
	}
	return list
}

// padded brings a coordinate into the image, unless there are zeros outside it.
func (g *gridReader) padded(at float64, length int) float64 {
	last := float64(length - 1)
	if g.padding == "zeros" || at >= 0 && at <= last {
		return at
	}
	if g.padding == "reflection" && length > 1 {
		edge, span := -0.5, last+1
		if g.alignCorners {
			edge, span = 0, last
		}
		at = edge + span - math.Abs(math.Mod(math.Abs(at-edge), span+span)-span)
	}
	return min(max(at, 0), last)
}

// imagesOfBoxes says which image each of roi_align's boxes is in.
func imagesOfBoxes(c *kernelapi.Call) ([]int64, error) {
	boxes, images := c.In[1].Dims[0], integersOf(c, c.In[3])
	if !c.In[3].Present() {
		images = scratch.Make[int64](boxes)
	}
	if c.In[2].Present() {
		rest := images
		for image, count := range integersOf(c, c.In[2]) {
			if count < 0 || count > int64(len(rest)) {
				return nil, fmt.Errorf("boxes_num[%d] is %d; want 0 to %d, the boxes that are left", image, count, len(rest))
			}
			for i := range count {
				rest[i] = int64(image)
			}
			rest = rest[count:]
		}
		if len(rest) > 0 {
			return nil, fmt.Errorf("boxes_num adds up to %d; want %d, the number of boxes", boxes-len(rest), boxes)
		}
	}
	return images, lanes.CheckManyIndices(c, "batch_indices", []int{boxes}, images, 0, c.In[0].Dims[0])
}

// A binSide is the samples along one side of a bin.
type binSide struct {
	neighbours []source // two for each sample in the image
	count      float64  // with the samples outside it, which are 0
}

// set samples the bin that starts at a coordinate, on an axis of the given length.
func (s *binSide) set(start, size float64, ratio, length int) {
	if s.neighbours, s.count = s.neighbours[:0], float64(ratio); ratio <= 0 {
		s.count = max(math.Ceil(size), 0)
	}
	// A box may be far larger than the image, so only the samples near that are visited.
	first, most, last := 0.0, int(min(s.count, 1<<40)), float64(length-1)
	if ratio <= 0 && s.count > 1 {
		first, most = max(math.Floor((-2-start)*s.count/size), 0), 2*length+16
	}
	for i := 0; i < most && first+float64(i) < s.count; i++ {
		at := start + (first+float64(i)+0.5)*size/s.count
		if at > last+1 && size > 0 {
			break
		}
		if at >= -1 && at <= last+1 {
			at = min(max(at, 0), last)
			below := math.Floor(at)
			s.neighbours = append(s.neighbours, source{int(below), 1 - (at - below)}, source{int(min(below+1, last)), at - below})
		}
	}
}

func roiAlign[T float](c *kernelapi.Call) error {
	boxes, scale := kernelapi.Values[T](c.In[1]), c.Attrs.Float("spatial_scale")
	if i := slices.IndexFunc(boxes, func(v T) bool { return !(math.Abs(float64(v)*scale) <= math.MaxFloat32) }); i >= 0 {
		return fmt.Errorf("%s is %v; want a number that is finite when scaled", lanes.ElementName("boxes", c.In[1].Dims, i), boxes[i])
	}
	images, err := imagesOfBoxes(c)
	if err != nil {
		return err
	}
	in, out := volumesOf[T](c.In[0], attr.NCHW), volumesOf[T](c.Out[0], attr.NCHW)
	ratio, aligned, average := c.Attrs.Int("sampling_ratio"), c.Attrs.Bool("aligned"), c.Attrs.Text("mode") == "avg"
	steps := 4 * ratio * ratio
	if ratio <= 0 {
		steps = in.first.columns/out.first.columns + 4
	}
	items := triple{out.count, ceilDiv(in.first.rows, channelBlock), out.first.columns}
	c.Parallel(items.product(), grainFor(steps*min(in.first.rows, channelBlock)), func(lo, hi int) {
		var sides [2]binSide // across, then down
		meter := pace.Meter{Call: c}
		for item := lo; item < hi; item++ {
			at := items.point(item)
			box, first, bin := at[0], at[1]*channelBlock, out.size.point(at[2])
			for i := range sides {
				// Rounding to T keeps the number of samples the same as in other libraries.
				start, end := T(boxes[4*box+i]*T(scale)), T(boxes[4*box+2+i]*T(scale))
				size := max(end-start, 1)
				if aligned {
					start, end = start-0.5, end-0.5
					size = end - start
				}
				size /= T(out.size[2-i])
				sides[i].set(float64(start)+float64(float64(bin[2-i])*float64(size)), float64(size), ratio, in.size[2-i])
			}
			channels := in.image(int(images[box])).rowsFrom(first, channelBlock)
			for i := range channels.rows {
				*out.image(box).at(first+i, at[2]) = T(poolBin(&meter, channels.row(i), in.size[2], &sides[1], &sides[0], average))
			}
		}
	})
	return nil
}

func poolBin[T float](meter *pace.Meter, plane []T, width int, down, across *binSide, average bool) float64 {
	sum, largest, samples := 0.0, math.Inf(-1), down.count*across.count
	for _, y := range down.neighbours {
		meter.Count(len(across.neighbours))
		for _, x := range across.neighbours {
			term := float64(y.weight * x.weight * float64(plane[y.at*width+x.at]))
			if sum += term; !average {
				largest = max(largest, term)
			}
		}
	}
	switch {
	case average:
		return sum / max(samples, 1)
	case samples == 0 || float64(len(down.neighbours)*len(across.neighbours)) < 4*samples:
		return max(largest, 0)
	}
	return largest
}

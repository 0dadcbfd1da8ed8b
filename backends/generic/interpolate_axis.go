package generic

import (
	"math"

	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A blend says which neighbours along an axis make one output element. With no weights, it lies outside a crop.
type blend struct {
	first   int
	weights []float64
}

var wholeWeight = []float64{1}

// A resizing is what interpolate does to one axis.
type resizing struct {
	from, to        int
	scale           float64
	start, end      float64 // of a crop
	coordinates     string
	method, nearest string
	slope           float64 // of the cubic filter
	squeeze         float64 // multiplies distances, to widen the filter
	excludeOutside  bool
}

// resizingOf describes the i-th of a call's axes.
func resizingOf(c *kernelapi.Call, i int) resizing {
	axes := c.Attrs.Ints("axes")
	r := resizing{
		from: c.In[0].Dims[axes[i]], to: c.Out[0].Dims[axes[i]], squeeze: 1,
		coordinates: c.Attrs.Text("coordinate_mode"), method: c.Attrs.Text("interp_method"), nearest: c.Attrs.Text("nearest_mode"),
		slope: c.Attrs.Float("cubic_coefficient"), excludeOutside: c.Attrs.Bool("exclude_outside"),
	}
	r.scale = float64(r.to) / float64(r.from)
	if scales := meta.AttrAs[[]float64](c.Attrs, "scale"); len(scales) > 0 {
		r.scale = scales[i]
	}
	if roi := meta.AttrAs[[]float64](c.Attrs, "roi"); r.coordinates == "crop" {
		r.start, r.end = roi[i], roi[len(axes)+i]
	}
	if c.Attrs.Bool("antialias") {
		// The filter need never be wider than the axis, whatever the scale says.
		r.squeeze = min(max(r.scale, 0.5/float64(r.from)), 1)
	}
	return r
}

func (r *resizing) changesNothing() bool {
	return r.from == r.to && r.scale == 1 && (r.coordinates != "crop" || r.start == 0 && r.end == 1)
}

// sourcePosition is where output element i lies in the input, worked out in F.
func sourcePosition[F float](r *resizing, i int) float64 {
	at, scale, last := F(i), F(r.scale), F(r.from-1)
	switch {
	case r.to == 1 && (r.coordinates == "align_corners" || r.coordinates == "pytorch_half_pixel"):
		return 0
	case r.to == 1 && r.coordinates == "crop":
		return float64((F(r.start) + F(r.end)) / 2 * last)
	}
	switch r.coordinates {
	case "asymmetric":
		return float64(at / scale)
	case "asymmetric_centres":
		return float64((at + 0.5) / scale)
	case "align_corners":
		return float64(at * last / F(r.to-1))
	case "crop":
		return float64(F(F(r.start)*last) + at*(F(r.end)-F(r.start))*last/F(r.to-1))
	case "half_pixel_symmetric":
		offset := F(F(r.from) / 2 * (1 - F(r.to)/(scale*F(r.from))))
		return float64(offset + (at+0.5)/scale - 0.5)
	}
	return float64((at+0.5)/scale - 0.5)
}

// radius is the distance beyond which neighbours have no weight.
func (r *resizing) radius() float64 {
	if r.method == "cubic" {
		return 2 / r.squeeze
	}
	return 1 / r.squeeze
}

// blends returns one for each output element.
func (r *resizing) blends(c *kernelapi.Call) []blend {
	const longestInFloat32 = 1 << 20
	blends, most, rough := scratch.Make[blend](r.to), 0, sourcePosition[float64]
	if max(r.from, r.to) <= longestInFloat32 {
		rough = sourcePosition[float32]
	}
	if r.method != "nearest" {
		most = min(int(2*r.radius())+2, r.from)
	}
	weights := scratch.Make[float64](r.to * most)
	c.Parallel(r.to, grainFor(16*(most+1)), func(lo, hi int) {
		meter := pace.Meter{Call: c}
		for i := lo; i < hi; i++ {
			switch at := rough(r, i); {
			case r.coordinates == "crop" && !(at >= 0 && at <= float64(r.from-1)):
			case r.method == "nearest":
				blends[i] = blend{int(min(max(r.round(at), 0), float64(r.from-1))), wholeWeight}
			default:
				blends[i] = r.blendAt(&meter, sourcePosition[float64](r, i), weights[i*most:][:most])
			}
		}
	})
	return blends
}

func (r *resizing) round(at float64) float64 {
	switch r.nearest {
	case "floor":
		return math.Floor(at)
	case "ceil":
		return math.Ceil(at)
	case "round_prefer_ceil":
		return math.Floor(at + 0.5)
	}
	return math.Ceil(at - 0.5)
}

// blendAt puts its weights in room. Those of neighbours beyond an edge go to the element there.
func (r *resizing) blendAt(meter *pace.Meter, at float64, room []float64) blend {
	radius := r.radius()
	at = min(max(at, -radius), float64(r.from)+radius)
	inside := func(i int) int { return min(max(i, 0), r.from-1) }
	lo, hi := int(math.Floor(at-radius))+1, int(math.Ceil(at+radius))-1
	b, total := blend{inside(lo), room[:inside(hi)-inside(lo)+1]}, 0.0
	for i := lo; i <= hi; i++ {
		if meter.Count(1); r.excludeOutside && i != inside(i) {
			continue
		}
		distance := float64(math.Abs(float64(i)-at) * r.squeeze)
		weight := max(1-distance, 0)
		if r.method == "cubic" {
			weight = cubicWeight(distance, r.slope)
		}
		b.weights[inside(i)-b.first] += weight
		total += weight
	}
	if total == 0 {
		return blend{inside(int(at)), wholeWeight}
	}
	for i := range b.weights {
		b.weights[i] /= total
	}
	// A neighbour of no weight must not be read, since it may be infinite.
	for b.weights[0] == 0 && len(b.weights) > 1 {
		b = blend{b.first + 1, b.weights[1:]}
	}
	for last := len(b.weights) - 1; b.weights[last] == 0 && last > 0; last-- {
		b.weights = b.weights[:last]
	}
	return b
}

// cubicWeight is Keys's filter.
func cubicWeight(distance, slope float64) float64 {
	switch {
	case distance <= 1:
		return float64((distance - 1) * (float64((float64((slope+2)*distance)-1)*distance) - 1))
	case distance < 2:
		return float64(slope * (distance - 1) * (distance - 2) * (distance - 2))
	}
	return 0
}

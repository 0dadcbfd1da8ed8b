// Package resize works out which elements make each of interpolate's, the same way for every backend.
package resize

import (
	"math"

	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// A Blend says which neighbours along an axis make one output element. With no weights, it lies outside a crop.
type Blend struct {
	First   int
	Weights []float64
}

var wholeWeight = []float64{1}

// Copy returns the Blend that is one element as it is.
func Copy(i int) Blend { return Blend{i, wholeWeight} }

// An Axis is what interpolate does to one axis.
type Axis struct {
	From, To        int
	scale           float64
	start, end      float64 // of a crop
	coordinates     string
	method, nearest string
	slope           float64 // of the cubic filter
	squeeze         float64 // multiplies distances, to widen the filter
	excludeOutside  bool
}

// AxisOf describes the i-th of a call's axes.
func AxisOf(c *kernelapi.Call, i int) Axis {
	axes := c.Attrs.Ints("axes")
	r := Axis{
		From: c.In[0].Dims[axes[i]], To: c.Out[0].Dims[axes[i]], squeeze: 1,
		coordinates: c.Attrs.Text("coordinate_mode"), method: c.Attrs.Text("interp_method"), nearest: c.Attrs.Text("nearest_mode"),
		slope: c.Attrs.Float("cubic_coefficient"), excludeOutside: c.Attrs.Bool("exclude_outside"),
	}
	r.scale = float64(r.To) / float64(r.From)
	if scales := meta.AttrAs[[]float64](c.Attrs, "scale"); len(scales) > 0 {
		r.scale = scales[i]
	}
	if roi := meta.AttrAs[[]float64](c.Attrs, "roi"); r.coordinates == "crop" {
		r.start, r.end = roi[i], roi[len(axes)+i]
	}
	if c.Attrs.Bool("antialias") {
		// The filter need never be wider than the axis, whatever the scale says.
		r.squeeze = min(max(r.scale, 0.5/float64(r.From)), 1)
	}
	return r
}

// ChangesNothing reports whether every element stays as it is.
func (r *Axis) ChangesNothing() bool {
	return r.From == r.To && r.scale == 1 && (r.coordinates != "crop" || r.start == 0 && r.end == 1)
}

// sourcePosition is where output element i lies in the input, worked out in F.
func sourcePosition[F float32 | float64](r *Axis, i int) float64 {
	at, scale, last := F(i), F(r.scale), F(r.From-1)
	switch {
	case r.To == 1 && (r.coordinates == "align_corners" || r.coordinates == "pytorch_half_pixel"):
		return 0
	case r.To == 1 && r.coordinates == "crop":
		return float64((F(r.start) + F(r.end)) / 2 * last)
	}
	switch r.coordinates {
	case "asymmetric":
		return float64(at / scale)
	case "asymmetric_centres":
		return float64((at + 0.5) / scale)
	case "align_corners":
		return float64(at * last / F(r.To-1))
	case "crop":
		return float64(F(F(r.start)*last) + at*(F(r.end)-F(r.start))*last/F(r.To-1))
	case "half_pixel_symmetric":
		offset := F(F(r.From) / 2 * (1 - F(r.To)/(scale*F(r.From))))
		return float64(offset + (at+0.5)/scale - 0.5)
	}
	return float64((at+0.5)/scale - 0.5)
}

// radius is the distance beyond which neighbours have no weight.
func (r *Axis) radius() float64 {
	if r.method == "cubic" {
		return 2 / r.squeeze
	}
	return 1 / r.squeeze
}

// MostWeights is the room that Blend needs.
func (r *Axis) MostWeights() int {
	if r.method == "nearest" {
		return 0
	}
	return min(int(2*r.radius())+2, r.From)
}

// Blend returns that of output element i. It may put the weights in room, which must hold zeros.
func (r *Axis) Blend(meter *pace.Meter, i int, room []float64) Blend {
	const longestInFloat32 = 1 << 20
	rough := sourcePosition[float32](r, i)
	if max(r.From, r.To) > longestInFloat32 {
		rough = sourcePosition[float64](r, i)
	}
	switch {
	case r.coordinates == "crop" && !(rough >= 0 && rough <= float64(r.From-1)):
		return Blend{}
	case r.method == "nearest":
		return Copy(int(min(max(r.round(rough), 0), float64(r.From-1))))
	}
	return r.blendAt(meter, sourcePosition[float64](r, i), room)
}

func (r *Axis) round(at float64) float64 {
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
func (r *Axis) blendAt(meter *pace.Meter, at float64, room []float64) Blend {
	radius := r.radius()
	at = min(max(at, -radius), float64(r.From)+radius)
	inside := func(i int) int { return min(max(i, 0), r.From-1) }
	lo, hi := int(math.Floor(at-radius))+1, int(math.Ceil(at+radius))-1
	b, total := Blend{inside(lo), room[:inside(hi)-inside(lo)+1]}, 0.0
	for i := lo; i <= hi; i++ {
		if meter.Count(1); r.excludeOutside && i != inside(i) {
			continue
		}
		distance := float64(math.Abs(float64(i)-at) * r.squeeze)
		weight := max(1-distance, 0)
		if r.method == "cubic" {
			weight = CubicWeight(distance, r.slope)
		}
		b.Weights[inside(i)-b.First] += weight
		total += weight
	}
	if total == 0 {
		return Copy(inside(int(at)))
	}
	for i := range b.Weights {
		b.Weights[i] /= total
	}
	// A neighbour of no weight must not be read, since it may be infinite.
	for b.Weights[0] == 0 && len(b.Weights) > 1 {
		b = Blend{b.First + 1, b.Weights[1:]}
	}
	for last := len(b.Weights) - 1; b.Weights[last] == 0 && last > 0; last-- {
		b.Weights = b.Weights[:last]
	}
	return b
}

// CubicWeight is Keys's filter.
func CubicWeight(distance, slope float64) float64 {
	switch {
	case distance <= 1:
		return float64((distance - 1) * (float64((float64((slope+2)*distance)-1)*distance) - 1))
	case distance < 2:
		return float64(slope * (distance - 1) * (distance - 2) * (distance - 2))
	}
	return 0
}

package meta

import (
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
)

// A volume is the dims of a batch of images with two or three spatial axes, by their meaning.
type volume struct {
	batch, channels int
	size            []int
	layout          attr.Layout
}

func (c *Call) readVolume(axes int) (volume, error) {
	v := volume{layout: c.In[0].Layout}
	format := c.resolveDataFormat()
	if axes == 2 || planarOrInterleaved(v.layout) != format {
		v.layout = format
	}
	form := "[batch, channels, size...]"
	if format == attr.NHWC {
		form = "[batch, size..., channels]"
	}
	d, err := c.dimsOf(0, axes+2, form)
	if err != nil {
		return v, err
	}
	if v.batch, v.channels, v.size = d[0], d[1], slices.Clone(d[2:]); format == attr.NHWC {
		v.channels, v.size = d[axes+1], slices.Clone(d[1:axes+1])
	}
	return v, nil
}

func (v volume) describe(out *Tensor, dtype attr.DataType) {
	if planarOrInterleaved(v.layout) == attr.NHWC {
		out.Set(dtype, v.layout, slices.Concat([]int{v.batch}, v.size, []int{v.channels})...)
	} else {
		out.Set(dtype, v.layout, slices.Concat([]int{v.batch, v.channels}, v.size)...)
	}
}

// A window is how some taps move over each spatial axis. A list is nil while it is pending.
type window struct {
	taps, strides, dilations []int
	pads                     []int // before and after each axis
}

// perAxis reads an attribute with so many values for each axis, from a list that may give one for
// each axis or one for all. They are kept small enough for no sum to overflow.
func (c *Call) perAxis(name string, least, axes, each int) ([]int, error) {
	if c.pending(name) {
		return nil, nil
	}
	given, values := c.Attrs.Ints(name), make([]int, axes*each)
	switch n := len(given); {
	case n == 1 || n == axes || n == len(values):
	case each == 1:
		return nil, Invalidf(name, "got %v; want 1 or %d values", shapeText(given), axes)
	default:
		return nil, Invalidf(name, "got %v; want 1, %d or %d values", shapeText(given), axes, len(values))
	}
	for i := range values {
		values[i] = given[i*len(given)/len(values)]
		if values[i] < least || values[i] > math.MaxInt32 {
			return nil, Invalidf(name, "got %v; want values from %d to %d", shapeText(given), least, math.MaxInt32)
		}
	}
	c.storeInts(name, values...)
	return values, nil
}

func (c *Call) readWindow(axes int, taps []int) (w window, err error) {
	w.taps = taps
	if w.strides, err = c.perAxis("strides", 1, axes, 1); err != nil {
		return w, err
	}
	if w.dilations, err = c.perAxis("dilations", 1, axes, 1); err != nil {
		return w, err
	}
	w.pads, err = c.perAxis("paddings", 0, axes, 2)
	return w, err
}

// extent is how many pixels the window spans along an axis. It is Unknown if anything about the window is.
func (w *window) extent(axis int) int {
	if w.taps == nil || w.strides == nil || w.dilations == nil || w.pads == nil || w.taps[axis] == Unknown {
		return Unknown
	}
	return min(cappedProduct(w.taps[axis]-1, w.dilations[axis]), math.MaxInt/4) + 1
}

// applyPaddingAlgorithm makes the paddings explicit, as soon as all that they depend on is known.
func (c *Call) applyPaddingAlgorithm(w *window, size []int) {
	algorithm, resolved := c.Attrs.Text("padding_algorithm"), true
	if algorithm == "EXPLICIT" {
		return
	}
	w.pads = make([]int, 2*len(size))
	for i := range size {
		if size[i] == Unknown || w.extent(i) == Unknown {
			resolved = false
		} else if stride := w.strides[i]; algorithm == "SAME" {
			total := min(max(w.extent(i)-1-(size[i]+stride-1)%stride, 0), math.MaxInt32)
			w.pads[2*i], w.pads[2*i+1] = total/2, total-total/2
		}
	}
	if resolved {
		c.storeInts("paddings", w.pads...)
		c.Attrs.Set("padding_algorithm", attr.Of("EXPLICIT"))
	}
}

// places counts the window's positions along each axis of an image.
func (w *window) places(size []int, overhang bool) ([]int, error) {
	places := slices.Repeat([]int{Unknown}, len(size))
	for i := range size {
		if size[i] == Unknown || w.extent(i) == Unknown {
			continue
		}
		stride, room := w.strides[i], size[i]+w.pads[2*i]+w.pads[2*i+1]-w.extent(i)
		if last := (room + stride - 1) / stride * stride; overhang && room > -stride && last < size[i]+w.pads[2*i] {
			room = max(room, last)
		}
		if room < 0 {
			return nil, Invalidf("", "a window of %v taps with dilations %v does not fit an image of %v with paddings %v",
				shapeText(w.taps), shapeText(w.dilations), shapeText(size), shapeText(w.pads))
		}
		places[i] = room/stride + 1
	}
	return places, nil
}

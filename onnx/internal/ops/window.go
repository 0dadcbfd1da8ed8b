package ops

import (
	"math"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
)

// A window is the attributes that convolutions and pools share.
type window struct {
	taps, strides, dilations []int
	before, after            []int // the paddings
	auto                     string
}

// spatialAxes is how many axes follow the batch and the channels of x.
func spatialAxes(n *node, x value) int {
	axes := len(shapeOf(x)) - 2
	if axes < 1 {
		n.Invalid("its input has rank %d; want a batch, channels and spatial axes", axes+2)
	} else if axes > 3 {
		n.Refuse("more than 3 spatial axes are not supported")
	}
	return axes
}

// sizesAttr reads a list of so many numbers, each of which is by default the least that it may be.
func sizesAttr(n *node, name string, count, least int) []int {
	values := n.Ints(name)
	if len(values) == 0 {
		return slices.Repeat([]int{least}, count)
	}
	if len(values) != count || slices.Min(values) < least || slices.Max(values) > math.MaxInt32 {
		n.Invalid("%s is %v; want %d numbers from %d to %d", name, values[:min(len(values), 9)], count, least, math.MaxInt32)
	}
	return values
}

func readWindow(n *node, axes int) *window {
	pads := sizesAttr(n, "pads", 2*axes, 0)
	w := &window{
		taps: sizesAttr(n, "kernel_shape", axes, 1), strides: sizesAttr(n, "strides", axes, 1), dilations: sizesAttr(n, "dilations", axes, 1),
		before: pads[:axes], after: pads[axes:], auto: n.Choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"),
	}
	if w.auto == "VALID" {
		clear(pads)
	}
	return w
}

// filterWindow is the window of a convolution with the given filters, whose taps may be unknown.
func filterWindow(n *node, x, filters value) *window {
	axes := spatialAxes(n, x)
	w, dims := readWindow(n, axes), shapeOf(filters)
	if len(dims) != axes+2 {
		n.Invalid("the weights have rank %d; want %d, as the input has", len(dims), axes+2)
	}
	for i, taps := range dims[2:] {
		if !n.Has("kernel_shape") {
			w.taps[i] = taps
		} else if taps != w.taps[i] && taps != meta.Unknown {
			n.Invalid("kernel_shape is %v, but the weights have shape %v", w.taps, dims)
		}
	}
	return w
}

func (w *window) extent(axis int) int { return (w.taps[axis]-1)*w.dilations[axis] + 1 }

func (w *window) same() bool { return w.auto == "SAME_UPPER" || w.auto == "SAME_LOWER" }

// share splits the padding of an axis. Only SAME_UPPER puts the odd pixel at the end.
func (w *window) share(axis, total int) {
	total = max(total, 0)
	w.before[axis], w.after[axis] = total-total/2, total/2
	if w.auto == "SAME_UPPER" {
		w.before[axis], w.after[axis] = w.after[axis], w.before[axis]
	}
}

// padSame makes automatic padding explicit where the dims allow. Otherwise our ops
// work out SAME_UPPER themselves, and only SAME_LOWER has to wait.
func (w *window) padSame(n *node, x value) {
	if !w.same() {
		return
	}
	for i, size := range shapeOf(x)[2:] {
		if w.taps[i] == meta.Unknown || size == meta.Unknown && w.strides[i] > 1 {
			if w.auto == "SAME_LOWER" {
				waitForDims(n)
			}
			return
		}
		w.share(i, w.extent(i)-1-(size+w.strides[i]-1)%w.strides[i])
	}
	w.auto = "NOTSET"
}

// waitForDims returns only when the dims of all inputs are known.
func waitForDims(n *node) {
	for i := range n.Inputs() {
		if n.Given(i) {
			n.Dims(i)
		}
	}
}

// lifted runs an op of so many spatial axes on x, giving both x and the window leading axes of length 1 as needed.
func (w *window) lifted(b *builder, x value, axes int, op func(x value, w *window) value) value {
	extra := axes - len(w.taps)
	ones, zeros := slices.Repeat([]int{1}, extra), make([]int, extra)
	y := op(liftAxes(b, x, axes), &window{
		slices.Concat(ones, w.taps), slices.Concat(ones, w.strides), slices.Concat(ones, w.dilations),
		slices.Concat(zeros, w.before), slices.Concat(zeros, w.after), w.auto,
	})
	return dropAxes(b, y, len(w.taps))
}

func liftAxes(b *builder, x value, axes int) value {
	if extra := axes + 2 - len(shapeOf(x)); extra > 0 {
		return b.Unsqueeze(x, compose.AxesBetween(2, 2+extra))
	}
	return x
}

func dropAxes(b *builder, x value, axes int) value {
	if extra := len(shapeOf(x)) - axes - 2; extra > 0 {
		return b.Squeeze(x, compose.AxesBetween(2, 2+extra))
	}
	return x
}

// args gives the strides and paddings as our ops take them, and then more.
func (w *window) args(more ...opkit.Arg) []opkit.Arg {
	padding := opkit.Attr("padding_algorithm", "SAME")
	if !w.same() {
		var pads []int
		for i := range w.before {
			pads = append(pads, w.before[i], w.after[i])
		}
		padding = opkit.Attr("paddings", pads)
	}
	return append([]opkit.Arg{opkit.Attr("strides", w.strides), padding}, more...)
}

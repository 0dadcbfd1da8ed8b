package conv

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
)

// images are a tensor's dims, by their meaning. Those of a rank-5 tensor are the slices of one of its volumes.
type images struct {
	count, channels, height, width int
	planar                         bool // the channels come first, and that differs from their coming last
	sliced                         bool // they come before the images too
}

func imagesOf(c *kernelapi.Call, t kernelapi.Tensor) images {
	d, last := t.Dims, t.Rank()-1
	switch {
	case c.Attrs.Layout("data_format") == attr.NHWC:
		return images{count: d[last-3], channels: d[last], height: d[last-2], width: d[last-1]}
	case t.Rank() == 4:
		return images{d[0], d[1], d[2], d[3], d[1] > 1 && d[2]*d[3] > 1, false}
	}
	return images{d[2], d[1], d[3], d[4], d[1] > 1 && d[2]*d[3]*d[4] > 1, true}
}

func (im images) pixels() int { return im.height * im.width }

func (im images) len() int { return im.count * im.channels * im.pixels() }

// asRow makes one row of each image, or of all together.
func (im images) asRow(together bool) images {
	if im.height, im.width = 1, im.pixels(); together {
		im.count, im.width = 1, im.count*im.width
	}
	return im
}

// steps are the distances between neighbours.
type steps struct{ image, row, pixel, channel int }

func (im images) steps() steps {
	switch size := im.channels * im.pixels(); {
	case !im.planar:
		return steps{size, im.width * im.channels, im.channels, 1}
	case im.sliced:
		return steps{im.pixels(), im.width, 1, im.count * im.pixels()}
	default:
		return steps{size, im.width, 1, im.pixels()}
	}
}

// An interval is so many consecutive places.
type interval struct{ first, len int }

func (i interval) end() int { return i.first + i.len }

// A box is a part of some images.
type box struct{ images, rows, cols, channels interval }

func (b box) pixels() int { return b.images.len * b.rows.len * b.cols.len }

// A view finds elements by their places in the whole images, though it may hold only a box of them.
type view struct {
	data []float32
	steps
	origin int // where the first element of all would be
}

// denseView lays out a box in data, interleaved.
func denseView(data []float32, b box) view {
	pixel := b.channels.len
	v := view{data: data, steps: steps{b.rows.len * b.cols.len * pixel, b.cols.len * pixel, pixel, 1}}
	v.origin = -v.index(b.images.first, b.rows.first, b.cols.first, b.channels.first)
	return v
}

func (v *view) index(image, row, col, channel int) int {
	return v.origin + image*v.image + row*v.row + col*v.pixel + channel*v.channel
}

// An axis is how a window moves down or across an image.
type axis struct {
	size, places           int // of the input and the output
	taps, stride, dilation int
	before, after          int // padding
	extraTaps              int // that a method reads beyond each window
	kind                   axisKind
	windows                []int // if listed: the first and the count, for each place
}

type axisKind uint8

const (
	sliding   axisKind = iota
	adaptive           // the windows are spread evenly, and taps is the longest
	spreading          // of a transposed convolution
	listed
)

// copying returns an axis along which nothing moves.
func copying(size int) axis { return axis{size: size, places: size, taps: 1, stride: 1, dilation: 1} }

// axesOf returns the axes of a window with these taps: from image to image, down and across.
func axesOf(c *kernelapi.Call, taps, dilations []int, kind axisKind) (axes [3]axis) {
	in, out := imagesOf(c, c.In[0]), imagesOf(c, c.Out[0])
	sizes, places := [...]int{in.count, in.height, in.width}, [...]int{out.count, out.height, out.width}
	strides, pads := c.Attrs.Ints("strides"), c.Attrs.Ints("paddings")
	axes[0] = copying(in.count)
	for i := range taps {
		at := len(axes) - len(taps) + i
		axes[at] = axis{
			size: sizes[at], places: places[at], taps: taps[i], stride: strides[i], dilation: dilations[i], before: pads[2*i], after: pads[2*i+1], kind: kind,
		}
	}
	return axes
}

// reach is the length that so many consecutive windows cover.
func (a *axis) reach(places int) int { return (places-1)*a.stride + (a.taps-1)*a.dilation + 1 }

// padded reports whether any sliding window leaves the image.
func (a *axis) padded() bool {
	return a.kind == sliding && (a.before > 0 || a.reach(a.places) > a.size)
}

// copies reports whether each place reads the same place of the input, and no other.
func (a *axis) copies() bool {
	return a.kind != adaptive && a.taps == 1 && a.stride == 1 && a.before == 0 && a.places == a.size
}

// under returns an interval of the input, never empty, that holds all that some places read.
func (a *axis) under(places interval) interval {
	first := places.first*a.stride - a.before
	end := first + a.reach(places.len) + a.extraTaps*a.dilation
	switch a.kind {
	case adaptive:
		first, end = places.first*a.size/a.places, ceilDiv(places.end()*a.size, a.places)
	case spreading:
		first, end = (places.first+a.before-(a.taps-1)*a.dilation)/a.stride, (places.end()-1+a.before)/a.stride+1
	case listed:
		first, end = a.size, 0
		for i := 2 * places.first; i < 2*places.end(); i += 2 {
			first, end = min(first, a.windows[i]), max(end, a.windows[i]+a.windows[i+1])
		}
	case sliding:
	}
	first = min(max(first, 0), a.size-1)
	return interval{first, max(min(end, a.size)-first, 1)}
}

// gaits are the distances between the taps of a window, and between the windows of a run.
type gaits struct {
	tap, tapInput     int // in the filter, and in the input
	place, placeInput int // in the output, and in the input
}

func (a *axis) gaits() gaits {
	if a.kind != spreading {
		return gaits{1, a.dilation, 1, a.stride}
	}
	common := a.stride
	for rest := a.dilation; rest != 0; {
		common, rest = rest, common%rest
	}
	return gaits{a.stride / common, -a.dilation / common, a.stride, 1}
}

// A span is a window along one axis, clipped to the image.
type span struct {
	input, tap int // the first of each
	taps       int
}

// A run is the windows of some places, which differ only by the gait of their input.
type run struct {
	span
	place, places int
}

// spanAt returns the window of a place. One with no taps has no input either.
func (a *axis) spanAt(place int) span {
	switch a.kind {
	case adaptive, listed:
		under := a.under(interval{place, 1})
		return span{input: under.first, taps: under.len}
	case spreading:
		return a.spreadTo(place)
	case sliding:
	}
	start := place*a.stride - a.before
	skipped := ceilDiv(max(-start, 0), a.dilation)
	if taps := min(a.taps, ceilDiv(max(a.size-start, 0), a.dilation)) - skipped; taps > 0 {
		return span{start + skipped*a.dilation, skipped, taps}
	}
	return span{}
}

// spreadTo returns the taps that land on a place.
func (a *axis) spreadTo(place int) span {
	at, g := place+a.before, a.gaits()
	first, last := ceilDiv(max(at-(a.size-1)*a.stride, 0), a.dilation), min(a.taps-1, at/a.dilation)
	for tap := first; tap <= min(last, first+g.tap-1); tap++ {
		if from := at - tap*a.dilation; from%a.stride == 0 {
			return span{from / a.stride, tap, (last-tap)/g.tap + 1}
		}
	}
	return span{}
}

// appendRuns covers some places with as few runs as it can.
func (a *axis) appendRuns(runs []run, places interval) []run {
	g := a.gaits()
	for phase := range min(g.place, places.len) {
		for place := places.first + phase; place < places.end(); {
			r := run{a.spanAt(place), place, 1}
			follows := func(i int) bool {
				next := r.span
				if next.taps > 0 {
					next.input += i * g.placeInput
				}
				return a.spanAt(place+i*g.place) == next
			}
			left := ceilDiv(places.end()-place, g.place)
			if r.taps > 0 && a.kind != adaptive && left > 1 && follows(1) {
				// The same taps serve until the image ends, or until one more begins to.
				r.places = longestRun(left, follows)
			}
			for r.places < left && follows(r.places) {
				r.places++
			}
			runs, place = append(runs, r), place+r.places*g.place
		}
	}
	return runs
}

// longestRun returns how many of the numbers below n follow, given that 1 does and that the others come after them.
func longestRun(n int, follows func(int) bool) int {
	if follows(n - 1) {
		return n
	}
	yes, no := 1, n-1
	for no-yes > 1 {
		if middle := (yes + no) / 2; follows(middle) {
			yes = middle
		} else {
			no = middle
		}
	}
	return no
}

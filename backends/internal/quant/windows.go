package quant

import (
	"errors"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// An axis is how a window moves down or across an image.
type axis struct {
	size, places           int // of the input and the output
	taps, stride, dilation int
	before                 int // padding
}

func pointwise(size int) axis { return axis{size: size, places: size, taps: 1, stride: 1, dilation: 1} }

// reach is the length that the windows cover.
func (a *axis) reach() int { return (a.places-1)*a.stride + (a.taps-1)*a.dilation + 1 }

func (a *axis) padded() bool { return a.before > 0 || a.reach() > a.size }

// windows are the left factor, which has a row for each place of a window in NHWC images. Rows
// are never written out: a micro-kernel adds an offset for the place to one for the step.
type windows struct {
	data, zeros      []byte // there is one zero point, or one for each row
	dtype            attr.DataType
	images, channels int
	down, across     axis
	planar           bool // each image is a transposed matrix
}

func (x *windows) accept() error {
	const most = 1 << 30 // so that offsets fit an int32
	extent := func(a axis) float64 {
		return max(float64(a.size), float64(a.places-1)*float64(a.stride)+float64(a.taps-1)*float64(a.dilation)+1)
	}
	if float64(x.images)*extent(x.down)*extent(x.across)*float64(max(x.channels, 1)) > most {
		return errors.New("the padded input has more than 2^30 elements")
	}
	return nil
}

// A stage is windows as the micro-kernels read them: where they lie, or padded, recoded and widened.
type stage struct {
	windows
	coding
	isa           simd.ISA
	elements      []byte
	size          int // of an element
	height, width int
}

// fill copies the elements from lo to hi.
func (s *stage) fill(lo, hi int) {
	if s.planar {
		s.transpose(lo, hi)
		return
	}
	rowLen, sourceLen, left := s.width*s.channels, s.across.size*s.channels, s.across.before*s.channels
	for row := lo / rowLen; lo < hi; row++ {
		start, end := row*rowLen+left, min(hi, (row+1)*rowLen)
		first, last := max(lo, start), min(end, start+sourceLen)
		if y := row%s.height - s.down.before; y >= 0 && y < s.down.size && first < last {
			s.pad(lo, first)
			s.copy(first, s.data[(row/s.height*s.down.size+y)*sourceLen+first-start:][:last-first])
			lo = last
		}
		s.pad(lo, end)
		lo = end
	}
}

func (s *stage) copy(at int, x []byte) {
	if dst := s.elements[at*s.size:][:len(x)*s.size]; s.size == 1 {
		s.isa.FlipBytes(dst, x, s.flip)
	} else {
		s.isa.WidenBytes(attr.Elements[uint16](dst), x, s.flip)
	}
}

// pad writes the zero point.
func (s *stage) pad(lo, hi int) {
	if lo == hi {
		return
	}
	dst := s.elements[lo*s.size : hi*s.size]
	clear(dst[:s.size])
	dst[0] = byte(s.zeroAt(s.zeros, 0))
	for done := s.size; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

func (s *stage) transpose(lo, hi int) {
	var gathered [256]byte
	for lo < hi {
		row, channel := lo/s.channels, lo%s.channels
		part, from := gathered[:min(len(gathered), hi-lo, s.channels-channel)], s.data[(row/s.width*s.channels+channel)*s.width+row%s.width:]
		for i := range part {
			part[i] = from[i*s.width]
		}
		s.copy(lo, part)
		lo += len(part)
	}
}

// placeOffsets sets the offsets of the rows from first on.
func (s *stage) placeOffsets(rowAt []int32, first int) {
	x, line := first%s.across.places, first/s.across.places
	for step := s.across.stride * s.channels; len(rowAt) > 0; x, line = 0, line+1 {
		at := (line/s.down.places*s.height+line%s.down.places*s.down.stride)*s.width*s.channels + x*step
		n := min(len(rowAt), s.across.places-x)
		for i := range rowAt[:n] {
			rowAt[i] = int32(at + i*step)
		}
		rowAt = rowAt[n:]
	}
}

// stepOffsets sets the offsets of the first so many steps of each run of w.
func (s *stage) stepOffsets(c *kernelapi.Call, depthAt []int32, w *weightShape, stepsPerRun int) {
	meter := pace.Meter{Call: c}
	for tap := 0; len(depthAt) > 0; tap += w.run / w.channels {
		at := (tap/s.across.taps*s.down.dilation*s.width + tap%s.across.taps*s.across.dilation) * s.channels
		for i := range depthAt[:stepsPerRun] {
			depthAt[i] = int32(at + i*quadLen)
		}
		meter.Count(stepsPerRun)
		depthAt = depthAt[stepsPerRun:]
	}
}

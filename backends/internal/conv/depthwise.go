package conv

import "github.com/opkit/opkit/backends/internal/simd"

// depthwise convolves each channel with a filter of its own, with the channels across the lanes.
type depthwise struct{ *convolution }

const (
	// tilePixels of a row are computed together.
	tilePixels = 8
	// A box has about so many elements, and enough rows to share most of their input.
	windowBoxLen, windowRows = 32 << 10, 8
	// It has about so many weights, which stay in the first-level cache with the input under a tile.
	windowWeights = 2 << 10
	// A box has so many channels if they are planar.
	planarChannels = 2 * lineLen
	// A box reads at most about so many elements, unless one window has more.
	windowBoxWork = 1 << 20
)

// windowTuning suits the methods that treat each channel on its own.
func (j *job) windowTuning() tuning {
	window := min(j.down.taps, j.down.size) * min(j.across.taps, j.across.size)
	channels, rows := max(windowWeights/window&-lineLen, planarChannels), windowRows
	if j.in.planar {
		channels, rows = planarChannels, 1 // long stretches of a few planes are interleaved fastest
	} else if j.across.stride >= j.across.taps && j.down.stride >= j.down.taps {
		channels = max(channels, min(windowBoxWork/window, directChannels)) // nothing is read twice, and whole pixels stream best
	}
	channels = min(channels, j.out.channels)
	return tuning{
		rowUnit: 1, leastRowUnits: rows, leastShare: ceilDiv(leastShare, j.down.stride*j.across.stride), colUnit: 1, channelUnit: lineLen, pixelsPerChannel: 2, tasksPerThread: 2,
		mostPixels: max(min(windowBoxLen, windowBoxWork/window)/channels, 1), mostChannels: channels, work: 2 * (window + readWork),
	}
}

func (d depthwise) tuning() tuning {
	t := d.windowTuning()
	if d.hasTiles() {
		t.colUnit = tilePixels
	}
	return t
}

// hasTiles reports whether DepthwiseF32 has code for the filters, in which every window meets the image.
func (d depthwise) hasTiles() bool {
	a := &d.across
	return a.kind == sliding && d.out.channels >= lineLen && (a.taps == 3 || a.taps == 5 || a.taps == 7) &&
		(a.stride == 1 || a.stride == 2 && a.dilation == 1) && max(a.before, a.after) < a.reach(1) && a.size >= a.dilation
}

func (d depthwise) compute(t *task) {
	t.findRuns(&d.job)
	for image := t.images.first; image < t.images.end(); image++ {
		if !d.hasTiles() {
			d.computeRuns(t, image)
			continue
		}
		// Dilated filters are plain ones on every so many pixels.
		gap := d.across.dilation
		for phase := range min(gap, t.cols.len) {
			for col := t.cols.first + phase; col < t.cols.end(); col += tilePixels * gap {
				d.computeTiles(t, image, col, min(tilePixels, ceilDiv(t.cols.end()-col, gap)))
			}
		}
	}
}

// computeTiles goes down the box with a few pixels of each row.
func (d depthwise) computeTiles(t *task, image, col, pixels int) {
	a, f, channel := &d.across, d.filters, t.channels.first
	start := col*a.stride - a.before
	first := ceilDiv(max(-start, 0), a.dilation)
	end := min((pixels-1)*a.stride+a.taps, ceilDiv(a.size-start, a.dilation))
	for _, rows := range t.downRuns {
		x, y := 0, t.to.index(image, rows.place, col, channel)
		if rows.taps > 0 {
			x = t.from.index(image, rows.input, start+first*a.dilation, channel)
		}
		d.isa.DepthwiseF32(&t.to.data[y], &t.from.data[x], &f.weights[rows.tap*a.taps*f.tapStride()+channel],
			at(d.bias, channel), at(d.residual, y), &d.terms, d.stages, t.channels.len, pixels, rows.taps, a.taps, a.stride, first, end,
			a.dilation*t.to.pixel, a.dilation*t.from.pixel, d.down.dilation*t.from.row, f.tapStride(), rows.places, t.to.row, d.down.stride*t.from.row)
		t.meter.Count(rows.places * (rows.taps + 1) * t.channels.len)
	}
}

// computeRuns serves any filters, a pixel at a time.
func (d depthwise) computeRuns(t *task, image int) {
	f, down, across, channel := d.filters, d.down.gaits(), d.across.gaits(), t.channels.first
	t.eachRun(&d.job, image, func(y, x int, rows span, cols run) {
		weights := &f.weights[(rows.tap*d.across.taps+cols.tap)*f.tapStride()+channel]
		simd.WindowDotF32(&t.to.data[y], &t.from.data[x], weights, at(d.bias, channel), at(d.residual, y), &d.terms, d.stages,
			t.channels.len, cols.places, rows.taps, cols.taps, across.place*t.to.pixel, across.placeInput*t.from.pixel,
			down.tapInput*t.from.row, across.tapInput*t.from.pixel, down.tap*d.across.taps*f.tapStride(), across.tap*f.tapStride())
	})
}

// eachRun visits the runs across every row of the box, with the places of their first channel in the views.
func (t *task) eachRun(j *job, image int, visit func(y, x int, rows span, cols run)) {
	down := j.down.gaits()
	for _, rows := range t.downRuns {
		for i := range rows.places {
			for _, cols := range t.acrossRuns {
				x := 0
				if rows.taps > 0 && cols.taps > 0 {
					x = t.from.index(image, rows.input+i*down.placeInput, cols.input, t.channels.first)
				}
				visit(t.to.index(image, rows.place+i*down.place, cols.place, t.channels.first), x, rows.span, cols)
				t.meter.Count(cols.places * (rows.taps*cols.taps + 1))
			}
		}
	}
}

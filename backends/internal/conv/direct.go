package conv

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/simd"
)

// direct multiplies the filters with the input where it lies. The pixels of a box are sorted into patches by
// which of their taps meet the image, so that padding is neither stored nor multiplied.
type direct struct{ *convolution }

const (
	// A box's share of one block of the input, and its output, stay in the second-level cache.
	directLen, directChannels = 48 << 10, 256
	// Yet it has at least so many pixels, for which the weights are read once.
	leastDirectPixels = 144
	// A pixel has at most so many multiply-adds with a filter in one call of the assembly, in all.
	directCallLen = 512 << 10
	// evenPixels make whole tiles, and fewPixels do best with all their filters at once.
	evenPixels, fewPixels = 12, 2
	// readWork multiply-adds take as long as reading or writing an element that is not in the cache.
	readWork = 8
)

func (d direct) tuning() tuning {
	f, depth := d.filters, d.filters.blockAt(0).len
	pixels := max(directLen/(depth+min(d.out.channels, directChannels)), leastDirectPixels)
	t := tuning{
		rowUnit: 1, colUnit: evenPixels, channelUnit: panelWidth, pixelsPerChannel: 1, tasksPerThread: 4,
		mostPixels: max(min(pixels, directCallLen/(depth*f.taps)), 1), mostChannels: directChannels,
	}
	phases := d.down.gaits().place * d.across.gaits().place
	if phases > 1 {
		t.colUnit, t.mostPixels = evenPixels*min(d.across.stride, pixels), t.mostPixels*min(phases, 4)
	}
	if f.groups > 1 {
		t.channelUnit = f.filters * ceilDiv(panelWidth, f.filters)
	}
	all := d.out.count * d.out.pixels()
	t.work = ceilDiv(f.channels*f.taps, phases)*(all+readWork)/all + readWork
	return t
}

// A patch is the pixels of a box that have the same taps.
type patch struct {
	down, across span
	x, y         int   // the first pixel, in the views
	xAt, yAt     []int // all of them, from that
}

func (d direct) findPatches(t *task) {
	t.findRuns(&d.job)
	down, across := d.down.gaits(), d.across.gaits()
	t.patches, t.offsets = t.patches[:0], slices.Grow(t.offsets[:0], 2*t.pixels())
	for _, rows := range t.downRuns {
		for _, cols := range t.acrossRuns {
			p := patch{x: t.from.index(t.images.first, rows.input, cols.input, 0), y: t.to.index(t.images.first, rows.place, cols.place, 0)}
			if rows.taps > 0 && cols.taps > 0 {
				p.down, p.across = rows.span, cols.span
			}
			p.xAt = t.grid(rows.places, cols.places, t.from.image, down.placeInput*t.from.row, across.placeInput*t.from.pixel)
			p.yAt = t.grid(rows.places, cols.places, t.to.image, down.place*t.to.row, across.place*t.to.pixel)
			t.patches = append(t.patches, p)
		}
	}
}

// grid lists the offsets of some pixels in each of the task's images.
func (t *task) grid(rows, cols, imageStep, rowStep, colStep int) []int {
	first := len(t.offsets)
	t.offsets = t.offsets[:first+t.images.len*rows*cols]
	left := t.offsets[first:]
	for image := range t.images.len {
		for row := range rows {
			offset := image*imageStep + row*rowStep
			for col := range left[:cols] {
				left[col], offset = offset, offset+colStep
			}
			left = left[cols:]
		}
	}
	return t.offsets[first:]
}

// A strip is a block of the weights of a few panels.
type strip struct {
	block, filters interval // as channels of the input and the output
	weights, next  int      // where they are, and those that are used after them
	stages         int
}

func (d direct) compute(t *task) {
	d.findPatches(t)
	f, width := d.filters, d.isa.ConvolveFilters()
	if f.narrow() {
		width = 1
	} else if t.pixels() <= fewPixels {
		width = directChannels
	}
	for group := t.channels.first / f.filters; group*f.filters < t.channels.end(); group++ {
		first, end := max(t.channels.first-group*f.filters, 0), min(t.channels.end()-group*f.filters, f.filters)
		for i := range f.blocks() {
			block := f.blockAt(i)
			s := strip{block: interval{group*f.channels + block.first, block.len}, stages: d.stagesOf(i)}
			for filter := first; filter < end; filter += s.filters.len {
				s.filters = interval{group*f.filters + filter, stripWidth(end-filter, width)}
				s.weights, s.next = f.index(group, block, filter), f.index(group, block, roundUp(filter+s.filters.len, f.width))
				if filter+s.filters.len == end && i+1 < f.blocks() {
					s.next = f.index(group, f.blockAt(i+1), first)
				}
				d.multiply(t, &s)
			}
		}
	}
}

// stripWidth leaves no narrow strip for last.
func stripWidth(left, usual int) int {
	if 2*left <= 3*usual {
		return left
	}
	return usual
}

// stagesOf returns the stages for a block of the channels.
func (d direct) stagesOf(block int) int {
	stages := d.stages
	if block < d.filters.blocks()-1 {
		stages &= simd.AddsBias
	}
	if block > 0 {
		stages |= simd.Resumes
	}
	return stages
}

// aheadStep spreads the prefetching of a strip like this one over its use on so many pixels.
func aheadStep(filters, pixels int) int {
	const bytesPerStep, tilePixels = 4 * 4, 6
	return ceilDiv(bytesPerStep*filters*tilePixels, max(pixels, tilePixels))
}

func (d direct) multiply(t *task, s *strip) {
	f, down, across := d.filters, d.down.gaits(), d.across.gaits()
	tapLen, ahead := s.block.len*f.width, s.next
	xCol, xRow := across.tapInput*t.from.pixel, down.tapInput*t.from.row
	weightCol, weightRow := across.tap*tapLen, down.tap*d.across.taps*tapLen
	step := aheadStep(s.filters.len*down.place*across.place, t.pixels())
	for i := range t.patches {
		p := &t.patches[i]
		cols, run, xSkip, weightSkip := p.across.taps, s.block.len, xCol-s.block.len, weightCol-tapLen
		if xSkip == 0 && weightSkip == 0 {
			cols, run = 1, cols*run
		}
		x, y, tap := p.x+s.block.first, p.y+s.filters.first, p.down.tap*d.across.taps+p.across.tap
		if run*cols == 0 {
			x = 0
		}
		to, from, weights, bias := &t.to.data[y], &t.from.data[x], &f.weights[s.weights+tap*tapLen], at(d.bias, s.filters.first)
		xRowSkip, weightRowSkip := xRow-p.across.taps*xCol, weightRow-p.across.taps*weightCol
		if f.narrow() {
			simd.ConvolveNarrowF32(to, from, weights, bias, &d.terms, s.stages, p.xAt, p.yAt, p.down.taps, cols, run, xRowSkip, xSkip, weightRowSkip, weightSkip)
		} else {
			d.isa.ConvolveF32(to, from, weights, &f.weights[min(ahead, len(f.weights)-1)], bias, at(d.residual, y), &d.terms, s.stages, p.xAt, p.yAt,
				s.filters.len, f.taps*tapLen, p.down.taps, cols, run, xRowSkip, xSkip, weightRowSkip, weightSkip, step, 1, 0, 0, 0)
		}
		work := len(p.xAt) * p.down.taps * cols * run
		ahead += work * step / (6 * 4 * 4)
		t.meter.Count(work + len(p.xAt))
	}
}

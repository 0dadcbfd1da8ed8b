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
	// One call of the assembly does at most about so many multiply-adds for each filter.
	directCallLen = 512 << 10
	// With so many pixels, a thread computes for longer than it takes to read all the weights.
	leastShare = 48
	// evenPixels make whole tiles, and fewPixels do best with all their filters at once.
	evenPixels, fewPixels = 12, 2
	// readWork multiply-adds take as long as reading or writing an element that is not in the cache.
	readWork = 8
)

func (d direct) tuning() tuning {
	f, depth := d.filters, d.filters.blockAt(0).len
	pixels := max(directLen/(depth+min(d.out.channels, directChannels)), leastDirectPixels)
	t := tuning{
		rowUnit: 1, leastRowUnits: 1, leastShare: leastShare, colUnit: evenPixels, channelUnit: panelWidth, pixelsPerChannel: 1, tasksPerThread: 4,
		mostPixels: max(min(pixels, directCallLen/(depth*f.taps)), 1), mostChannels: directChannels,
	}
	phases := d.phases()
	if phases > 1 {
		t.colUnit, t.mostPixels = evenPixels*min(d.across.stride, pixels), t.mostPixels*min(phases, 4)
	}
	all := d.out.count * d.out.pixels()
	if all < evenPixels {
		t.channelUnit = 2 * panelWidth
	}
	if f.groups > 1 {
		t.channelUnit = f.filters * ceilDiv(panelWidth, f.filters)
	}
	t.work = ceilDiv(f.channels*f.taps, phases)*(all+readWork)/all + readWork
	return t
}

// phases counts the sets of taps among which the pixels of a transposed convolution take turns.
func (d direct) phases() int {
	n := 1
	for _, a := range [...]*axis{&d.deep, &d.down, &d.across} {
		n *= min(a.gaits().place, a.places)
	}
	return n
}

// A patch is the pixels of a box that have the same taps.
type patch struct {
	deep, down, across span
	x, y               int   // the first pixel, in the views
	xAt, yAt           []int // all of them, from that
}

func (d direct) findPatches(t *task) {
	t.findRuns(&d.job)
	t.deepRuns = d.deep.appendRuns(t.deepRuns[:0], t.images)
	deep, down, across := d.deep.gaits(), d.down.gaits(), d.across.gaits()
	xSteps := steps{image: deep.placeInput * t.from.image, row: down.placeInput * t.from.row, pixel: across.placeInput * t.from.pixel}
	ySteps := steps{image: deep.place * t.to.image, row: down.place * t.to.row, pixel: across.place * t.to.pixel}
	t.patches, t.offsets = t.patches[:0], slices.Grow(t.offsets[:0], 2*t.pixels())
	for _, images := range t.deepRuns {
		for _, rows := range t.downRuns {
			for _, cols := range t.acrossRuns {
				p := patch{
					deep: images.span, down: rows.span, across: cols.span,
					x: t.from.index(images.input, rows.input, cols.input, 0), xAt: t.grid(images.places, rows.places, cols.places, xSteps),
					y: t.to.index(images.place, rows.place, cols.place, 0), yAt: t.grid(images.places, rows.places, cols.places, ySteps),
				}
				if images.taps*rows.taps*cols.taps == 0 {
					p.deep, p.down, p.across = span{taps: 1}, span{}, span{} // one pass, for the bias
				}
				t.patches = append(t.patches, p)
			}
		}
	}
}

// grid lists the offsets of some pixels.
func (t *task) grid(images, rows, cols int, s steps) []int {
	first := len(t.offsets)
	t.offsets = t.offsets[:first+images*rows*cols]
	left := t.offsets[first:]
	for image := range images {
		for row := range rows {
			offset := image*s.image + row*s.row
			for col := range left[:cols] {
				left[col], offset = offset, offset+s.pixel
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
	first, last    bool     // among the blocks
}

func (d direct) compute(t *task) {
	d.findPatches(t)
	f, width := d.filters, d.isa.ConvolveFilters()
	if f.narrow() {
		width = 1
	} else if !slices.ContainsFunc(t.patches, func(p patch) bool { return len(p.xAt) > fewPixels }) {
		width = directChannels
	}
	for group := t.channels.first / f.filters; group*f.filters < t.channels.end(); group++ {
		first, end := max(t.channels.first-group*f.filters, 0), min(t.channels.end()-group*f.filters, f.filters)
		for i := range f.blocks() {
			block := f.blockAt(i)
			s := strip{block: interval{group*f.channels + block.first, block.len}, first: i == 0, last: i == f.blocks()-1}
			for filter := first; filter < end; filter += s.filters.len {
				s.filters = interval{group*f.filters + filter, stripWidth(end-filter, width)}
				s.weights, s.next = f.index(group, block, filter), f.index(group, block, roundUp(filter+s.filters.len, f.width))
				if filter+s.filters.len == end && !s.last {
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

// stagesOf returns the stages for one of the passes that make a sum.
func (d direct) stagesOf(first, last bool) int {
	stages := d.stages
	if !last {
		stages &= simd.AddsBias
	}
	if !first {
		stages |= simd.Resumes
	}
	return stages
}

// A tile has so many pixels, and ConvolveF32 prefetches after so many bytes of each.
const tileHeight, bytesPerPrefetch = 6, 16

// aheadStep spreads the prefetching of so many filters over their like's use on so many pixels.
func aheadStep(filters, pixels int) int {
	return ceilDiv(bytesPerPrefetch*filters*tileHeight, max(pixels, tileHeight))
}

func (d direct) multiply(t *task, s *strip) {
	f, deep, down, across := d.filters, d.deep.gaits(), d.down.gaits(), d.across.gaits()
	tapLen, ahead := s.block.len*f.width, s.next
	xCol, xRow := across.tapInput*t.from.pixel, down.tapInput*t.from.row
	weightCol, weightRow := across.tap*tapLen, down.tap*d.across.taps*tapLen
	step, bias := aheadStep(s.filters.len*d.phases(), t.pixels()), at(d.bias, s.filters.first)
	for i := range t.patches {
		p := &t.patches[i]
		cols, run, xSkip, weightSkip := p.across.taps, s.block.len, xCol-s.block.len, weightCol-tapLen
		if xSkip == 0 && weightSkip == 0 {
			cols, run = 1, cols*run
		}
		xRowSkip, weightRowSkip := xRow-p.across.taps*xCol, weightRow-p.across.taps*weightCol
		y, work := p.y+s.filters.first, len(p.xAt)*p.down.taps*cols*run
		for slice := range p.deep.taps {
			to, from := &t.to.data[y], &t.from.data[0]
			if work > 0 {
				from = &t.from.data[p.x+slice*deep.tapInput*t.from.image+s.block.first]
			}
			tap := ((p.deep.tap+slice*deep.tap)*d.down.taps+p.down.tap)*d.across.taps + p.across.tap
			weights, stages := &f.weights[s.weights+tap*tapLen], d.stagesOf(s.first && slice == 0, s.last && slice == p.deep.taps-1)
			if f.narrow() {
				simd.ConvolveNarrowF32(to, from, weights, bias, &d.terms, stages, p.xAt, p.yAt, p.down.taps, cols, run, xRowSkip, xSkip, weightRowSkip, weightSkip)
			} else {
				d.isa.ConvolveF32(to, from, weights, &f.weights[min(ahead, len(f.weights)-1)], bias, at(d.residual, y), &d.terms, stages, p.xAt, p.yAt,
					s.filters.len, f.taps*tapLen, p.down.taps, cols, run, xRowSkip, xSkip, weightRowSkip, weightSkip, step, 1, 0, 0, 0)
			}
			ahead += work * step / (tileHeight * bytesPerPrefetch)
			t.meter.Count(work + len(p.xAt))
		}
	}
}

package conv

import (
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
)

// winograd computes tiles of pixels with fewer multiplications: it transforms the input and the filters to
// their values at some points, multiplies those as matrices, and transforms the products back.
//
// Filters of 3 by 3 have tiles of 4 by 4 pixels, and 36 points. Filters of one row or column have tiles of
// 4 or 5 pixels, and are cut into pieces of at most 5 taps. The filters are transformed anew for
// each box, since keeping them transformed would take up to 4 times their memory.
type winograd struct {
	*convolution
	down, across tiling // which change places for filters of one column
	turned       bool
}

// A tiling is how the method treats an axis. One with a single point leaves it as it is.
type tiling struct {
	axis
	points, pieces int
	pieceTaps      int
}

// tilingOf cuts a window of 3 or more taps into pieces. More points would save more, but magnify the rounding errors.
func tilingOf(a axis) tiling {
	const longestPiece = 5
	pieces := ceilDiv(a.taps, longestPiece)
	t := tiling{axis: a, points: 8, pieces: pieces, pieceTaps: ceilDiv(a.taps, pieces)}
	if t.pieceTaps == 3 {
		t.points = 6
	}
	return t
}

// outputs is the side of a tile.
func (t *tiling) outputs() int { return t.points - t.pieceTaps + 1 }

// unit is the least length that has whole tiles. The pixels of a tile are a dilation apart.
func (t *tiling) unit() int {
	if t.points == 1 {
		return 1
	}
	return t.outputs() * t.dilation
}

// tiles counts those in a length that starts on a unit.
func (t *tiling) tiles(length int) int {
	if t.points == 1 {
		return length
	}
	return length/t.unit()*t.dilation + min(length%t.unit(), t.dilation)
}

const (
	// The transformed input of a box has about so many elements, and never more than largestTransformed.
	transformedLen, largestTransformed = 64 << 10, 1 << 20
	// Yet a box has at least so many tiles, for which the filters are transformed once.
	leastTiles = 56
	// The input is prefetched so far ahead.
	pixelsAhead = 6
	// A row of the transformed filters of a strip stays near the first-level cache.
	widestStrip = 2 * panelWidth
	// Transforming a value takes as long as so many multiply-adds. With the fewest channels and filters
	// that are worth it, these choose the method, so they change results.
	filterWork, inputWork, outputWork = 2, 12, 12
	leastChannels, leastFilters       = 16, 8
)

// suits sets w up for a convolution, and reports whether it is clearly faster than the direct method.
func (w *winograd) suits(v *convolution) bool {
	f, down, across := v.filters, v.down, v.across
	if f.groups > 1 || f.channels < leastChannels || f.filters < leastFilters || down.stride > 1 || across.stride > 1 {
		return false
	}
	*w = winograd{convolution: v, turned: across.taps == 1}
	if w.turned {
		down, across = across, down
	}
	switch {
	case down.taps == 3 && across.taps == 3:
		w.down, w.across = tilingOf(down), tilingOf(across)
	case down.copies() && across.taps >= 3:
		w.down, w.across = tiling{down, 1, 1, 1}, tilingOf(across)
	default:
		return false
	}
	if !w.pays() {
		return false
	}
	// The last piece is filled up with taps of zero. Their input sways the rounding, so every box must see it.
	if extra := w.across.pieces*w.across.pieceTaps - across.taps; w.turned {
		v.down.extraTaps = extra
	} else {
		v.across.extraTaps = extra
	}
	return true
}

func (w *winograd) pays() bool {
	down, across, channels, filters := &w.down, &w.across, w.filters.channels, w.filters.filters
	depth, tiles := across.pieces*channels, down.tiles(down.places)*across.tiles(across.places)
	work := float64(w.points()) * float64(depth*filters*(tiles+filterWork)+tiles*(depth*inputWork+filters*outputWork))
	leastLen := float64(w.points()*depth) * float64(down.tiles(down.unit())) * float64(across.tiles(across.unit()))
	return leastLen <= largestTransformed && work < 0.9*down.tapsInside()*across.tapsInside()*float64(channels*filters)
}

// tapsInside counts the taps of all windows that meet the image, for a stride of 1.
func (a *axis) tapsInside() (n float64) {
	for tap := range a.taps {
		start := tap*a.dilation - a.before
		n += float64(max(min(start+a.places, a.size)-max(start, 0), 0))
	}
	return n
}

func (w *winograd) points() int { return w.down.points * w.across.points }

func (w *winograd) tuning() tuning {
	depth, tilePixels := w.across.pieces*w.filters.channels, w.down.outputs()*w.across.outputs()
	tiles := min(max(transformedLen/(w.points()*depth), leastTiles), ceilDiv(largestTransformed, w.points()*depth))
	t := tuning{
		rowUnit: w.down.unit(), leastRowUnits: 1, colUnit: w.across.unit(), channelUnit: panelWidth, pixelsPerChannel: ceilDiv(tilePixels, 2), tasksPerThread: 1,
		mostPixels: tiles * tilePixels, mostChannels: 2 * directChannels, work: 2 * depth * w.points() / tilePixels,
	}
	if w.turned {
		t.rowUnit, t.colUnit = t.colUnit, t.rowUnit
	}
	return t
}

type winogradMemory struct {
	to, from view // turned, if need be
	lines    []line
	tiles    int
	input    scratch.Floats // [block][piece][point][tile][channel]
	halfway  scratch.Floats // a line that is transformed down but not yet across
	filters  scratch.Floats // [point][panel][channel][filter], for one block and piece of a strip
	products scratch.Floats // [point][tile][filter], for one strip
}

// A line is a row of tiles that follow each other.
type line struct {
	image       int
	rows, cols  interval // the first pixel, and how many more there are a dilation apart
	tile, tiles int
}

func (w *winograd) compute(t *task) {
	rows, cols := t.rows, t.cols
	m := &t.winograd
	if m.to, m.from = t.to, t.from; w.turned {
		rows, cols = cols, rows
		m.to.row, m.to.pixel, m.from.row, m.from.pixel = t.to.pixel, t.to.row, t.from.pixel, t.from.row
	}
	m.tiles = w.findLines(m, t.images, rows, cols)
	f, width := w.filters, min(w.isa.ConvolveFilters(), widestStrip)
	blockLen, keptBlocks := w.across.pieces*w.points()*spaced(m.tiles*f.block), f.blocks()
	if stripWidth(t.channels.len, width) == t.channels.len {
		keptBlocks = 1 // each is used only once
	}
	input := m.input.Take(keptBlocks * blockLen)
	for filters := (interval{first: t.channels.first}); filters.first < t.channels.end(); filters.first += filters.len {
		filters.len = stripWidth(t.channels.end()-filters.first, width)
		for b := range f.blocks() {
			block := input[b%keptBlocks*blockLen:]
			for i := 0; i < len(m.lines) && filters.first == t.channels.first; i++ {
				w.transformInput(t, block, &m.lines[i], f.blockAt(b))
			}
			w.multiply(t, block, filters, b)
		}
		w.transformOutput(t, filters)
	}
}

func (w *winograd) findLines(m *winogradMemory, images, rows, cols interval) (tiles int) {
	m.lines = m.lines[:0]
	down, across := &w.down, &w.across
	for image := images.first; image < images.end(); image++ {
		for top := rows.first; top < rows.end(); top += down.unit() {
			for row := top; row < min(top+down.unit()/down.outputs(), rows.end()); row++ {
				for col := cols.first; col < min(cols.first+across.dilation, cols.end()); col++ {
					l := line{image: image, tile: tiles}
					l.rows, l.cols = interval{row, min(down.outputs(), ceilDiv(rows.end()-row, down.dilation))}, interval{col, ceilDiv(cols.end()-col, across.dilation)}
					l.tiles = ceilDiv(l.cols.len, across.outputs())
					m.lines, tiles = append(m.lines, l), tiles+l.tiles
				}
			}
		}
	}
	return tiles
}

// inside returns the pixels of the image, a dilation apart, that some places read, and how many of padding come before them.
func (t *tiling) inside(places interval) (pixels interval, skipped int) {
	start := places.first - t.before
	skipped = ceilDiv(max(-start, 0), t.dilation)
	first := start + skipped*t.dilation
	return interval{first, max(min(places.len+t.pieces*t.pieceTaps-1-skipped, ceilDiv(t.size-first, t.dilation)), 0)}, skipped
}

func (w *winograd) transformInput(t *task, input []float32, l *line, block interval) {
	from, tiles := &t.winograd.from, t.winograd.tiles
	down, across, pointLen := &w.down, &w.across, spaced(tiles*w.filters.block)
	rows, above := down.inside(l.rows)
	cols, left := across.inside(l.cols)
	x, xPoint, rowLen := from.data, across.dilation*from.pixel, 0
	if rows.len > 0 && cols.len > 0 {
		x = x[from.index(l.image, rows.first, cols.first, block.first):]
	} else {
		cols.len = 0
	}
	ahead := 2 * pixelsAhead * xPoint
	if down.points > 1 && cols.len > 0 {
		rowLen = spaced(cols.len * block.len)
		halfway := t.winograd.halfway.Take(down.points * rowLen)
		w.isa.WinogradInputF32(&halfway[0], &x[0], down.points, block.len, cols.len, -above, rows.len, 0, rowLen, block.len, down.dilation*from.row, xPoint, pixelsAhead*xPoint)
		x, xPoint, ahead = halfway, block.len, 0
	}
	for piece := range across.pieces {
		for row := range down.points {
			dst := &input[(piece*w.points()+row*across.points)*pointLen+l.tile*block.len]
			w.isa.WinogradInputF32(dst, &x[row*rowLen], across.points, block.len, l.tiles, piece*across.pieceTaps-left, cols.len, across.outputs(),
				pointLen, block.len, xPoint, 0, ahead)
		}
	}
	t.meter.Count(l.tiles * block.len * w.points())
}

// multiply adds a block's share to the products for a strip of the filters. It takes a row of the points at a
// time, so that the transformed filters stay in the first-level cache.
func (w *winograd) multiply(t *task, input []float32, filters interval, b int) {
	f, m, block, points := w.filters, &t.winograd, w.filters.blockAt(b), w.across.points
	panels, width, tapLen := ceilDiv(filters.len, panelWidth), roundUp(filters.len, tilePixels), block.len*panelWidth
	inputLen, filterLen, productLen := spaced(m.tiles*f.block), spaced(panels*tapLen), spaced(m.tiles*width)
	products, transformed := m.products.Take(w.points()*productLen), m.filters.Take(points*filterLen)
	t.offsets = t.offsets[:0]
	xAt, yAt := t.multiples(m.tiles, block.len), t.multiples(m.tiles, width)
	ahead, rows := f.index(0, f.blockAt(0), filters.first+panels*panelWidth), w.across.pieces*w.down.points
	if b+1 < f.blocks() {
		ahead = f.index(0, f.blockAt(b+1), filters.first)
	}
	step := ceilDiv(aheadStep(panels*panelWidth*f.taps, m.tiles), rows*points)
	for i := range rows {
		piece, row, stages := i/w.down.points, i%w.down.points, simd.Resumes
		if b == 0 && piece == 0 {
			stages = 0
		}
		for panel := range panels {
			dst, first := &transformed[panel*tapLen], piece*w.across.pieceTaps
			weights := &f.weights[f.index(0, block, filters.first+panel*panelWidth)+first*tapLen]
			if w.down.points == 1 {
				w.isa.WinogradFilterF32(dst, weights, w.across.pieceTaps, f.taps-first, tapLen, filterLen, tapLen)
			} else {
				w.isa.WinogradSquareFilterF32(dst, weights, row, tapLen, filterLen, tapLen)
			}
		}
		w.isa.ConvolveF32(&products[row*points*productLen], &input[i*points*inputLen], &transformed[0], &f.weights[min(ahead, len(f.weights)-1)],
			nil, nil, nil, stages, xAt, yAt, width, tapLen, 1, 1, block.len, 0, 0, 0, 0, step, points, productLen, inputLen, filterLen)
		ahead += panels * tapLen * f.taps / rows
		t.meter.Count(points * m.tiles * block.len)
	}
}

// multiples lists the first n of a step.
func (t *task) multiples(n, step int) []int {
	for i := range n {
		t.offsets = append(t.offsets, i*step)
	}
	return t.offsets[len(t.offsets)-n:]
}

func (w *winograd) transformOutput(t *task, filters interval) {
	to, tiles := &t.winograd.to, t.winograd.tiles
	down, across, width := &w.down, &w.across, roundUp(filters.len, tilePixels)
	products, pointLen := t.winograd.products, spaced(tiles*width)
	rowLen, yPoint := across.points*pointLen, across.dilation*to.pixel
	if down.points > 1 {
		w.isa.WinogradOutputF32(&products[0], &products[0], nil, nil, nil, 0, down.pieceTaps, tiles*width, across.points, down.outputs(), 0,
			rowLen, pointLen, rowLen, pointLen)
	}
	for _, l := range t.winograd.lines {
		for row := range l.rows.len {
			y := to.index(l.image, l.rows.first+row*down.dilation, l.cols.first, filters.first)
			w.isa.WinogradOutputF32(&to.data[y], &products[row*rowLen+l.tile*width], at(w.bias, filters.first), at(w.residual, y), &w.terms, w.stages,
				across.pieceTaps, filters.len, l.tiles, l.cols.len, across.outputs(), yPoint, across.outputs()*yPoint, pointLen, width)
		}
	}
}

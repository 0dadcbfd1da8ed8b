package vector

import (
	"unsafe"

	"github.com/opkit/opkit/backends/internal/simd"
)

// A method is a way to transpose one tile.
type method int

const (
	byCells     method = iota // one at a time
	bySquares                 // of 16 bytes a side
	byBands                   // of squares, where the input's stride crowds the cache
	byStrips                  // of squares, where either stride does
	byStreaming               // strips past the cache
	bySplitting               // a few interleaved columns into rows
	byMerging                 // a few rows into interleaved columns
)

const (
	pieceLen = 16 // bytes that one shuffle can reach
	maxWays  = 7  // of simd.Regroup
)

func (t *transposition) chooseMethod(cache cache) {
	height, width := t.rows.n*t.cell, t.cols.n*t.cell
	switch {
	case pieceLen%t.cell != 0:
		t.method = byCells
	case t.streams(cache, height, width):
		t.method = byStreaming
	case min(height, width) >= lineBytes && (crowdsCache(t.rows.src) || crowdsCache(t.cols.dst)):
		t.method = byStrips
		if t.cell >= 4 && !crowdsCache(t.cols.dst) {
			t.method = byBands
		}
	case min(height, width) >= pieceLen:
		t.method = bySquares
	case height >= 2*pieceLen && t.cols.n <= maxWays && t.rows.src == width:
		t.method = bySplitting
		t.shuffles.set(t.cols.n, t.cell, t.method)
	case width >= 2*pieceLen && t.rows.n <= maxWays && t.cols.dst == height:
		t.method = byMerging
		t.shuffles.set(t.rows.n, t.cell, t.method)
	}
}

// streams reports whether matrices with sides of so many bytes are best written past the cache.
func (t *transposition) streams(cache cache, height, width int) bool {
	if t.cell < 4 || height%lineBytes != 0 || beforeLine(t.dst) != 0 {
		return false
	}
	if min(height, width) >= stripBytes {
		return cache.fills(2 * len(t.dst))
	}
	// A skinny matrix is written nearly in order. Each must repay a wait for its writes.
	return width >= pieceLen && height*t.cols.n >= longRun && cache.overflows(2*len(t.dst))
}

// crowdsCache reports whether rows this far apart fall into the same few sets.
func crowdsCache(stride int) bool {
	const period, slack = 2048, 16
	return stride > slack && (stride+slack)%period <= 2*slack
}

func (t *transposition) moveTile(dst, src []byte, layers, rows, cols axis) {
	if t.method == byCells {
		moveCells(dst, src, t.cell, layers, rows, cols)
		return
	}
	for i := range layers.n {
		dst, src := dst[i*layers.dst:], src[i*layers.src:]
		switch t.method {
		case bySquares:
			simd.Transpose(dst, src, cols.dst, rows.src, rows.n, cols.n, t.cell)
		case byBands:
			t.moveBands(dst, src, rows, cols)
		case byStrips:
			t.moveStrips(dst, src, rows, cols)
		case byStreaming:
			t.streamStrips(dst, src, rows, cols)
		case bySplitting:
			t.regroup(dst, src, rows, axis{cols.n, pieceLen, cols.dst})
		default:
			t.regroup(dst, src, cols, axis{rows.n, rows.src, pieceLen})
		}
	}
}

// moveBands keeps few lines of the input open at a time: no more than a cache
// set holds.
func (t *transposition) moveBands(dst, src []byte, rows, cols axis) {
	band := min(8, rows.n)
	for next := 0; next < rows.n; next += band {
		row := min(next, rows.n-band)
		simd.Transpose(dst[row*t.cell:], src[row*rows.src:], cols.dst, rows.src, band, cols.n, t.cell)
	}
}

// moveStrips keeps few lines of the output open at a time, by finishing each
// strip of squares before the next.
func (t *transposition) moveStrips(dst, src []byte, rows, cols axis) {
	strip := pieceLen / t.cell
	if !crowdsCache(cols.dst) {
		strip = cols.n
	}
	t.spreadOut(src, rows, cols.n*t.cell, func(src []byte, stride int) {
		for next := 0; next < cols.n; next += strip {
			col := min(next, cols.n-strip)
			simd.Transpose(dst[col*cols.dst:], src[col*t.cell:], cols.dst, stride, rows.n, strip, t.cell)
		}
	})
}

// streamStrips fetches the next tile while it writes this one, so that memory
// works in both directions at once.
func (t *transposition) streamStrips(dst, src []byte, rows, cols axis) {
	width := cols.n * t.cell
	next := width
	if cols.n == t.cols.n {
		next = rows.n * rows.src
	}
	ahead := &src[min(next, len(src)-1)]
	t.spreadOut(src, rows, width, func(src []byte, stride int) {
		simd.StreamTranspose(dst, src, ahead, cols.dst, stride, rows.src, rows.n, cols.n, t.cell)
	})
}

// spreadOut lends use the rows of a tile, copied apart if they would evict each
// other. Strips read each line several times.
func (t *transposition) spreadOut(src []byte, rows axis, width int, use func(src []byte, stride int)) {
	if !crowdsCache(rows.src) {
		use(src, rows.src)
		return
	}
	stride := (width+lineBytes-1)&-lineBytes | lineBytes // an odd number of lines
	buf := t.staging.Get(rows.n*stride + lineBytes)
	defer t.staging.Put(buf)
	staged := (*buf)[beforeLine(*buf):]
	simd.CopyRuns(staged, src, stride, rows.src, rows.n, width)
	use(staged, stride)
}

// regroup moves a tile with one long side. The ways are its short side, with
// the strides of the 16-byte pieces that are shuffled together.
func (t *transposition) regroup(dst, src []byte, long, ways axis) {
	step := pieceLen / t.cell
	run := func(first, steps int) {
		simd.Regroup(dst[first*long.dst:], src[first*long.src:], t.shuffles[:], ways.n, steps,
			ways.dst, step*long.dst, ways.src, step*long.src)
	}
	run(0, long.n/step&^1)
	if long.n%(2*step) != 0 {
		run(long.n-2*step, 2)
	}
}

// A shuffleTable is the table of simd.Regroup.
type shuffleTable [maxWays * maxWays * pieceLen]byte

func (table *shuffleTable) set(ways, cell int, m method) {
	const none = 0x80
	simd.Fill(table[:ways*ways*pieceLen], none*0x0101010101010101, none*0x0101010101010101, false)
	interleaved := 0
	for first := 0; first < pieceLen; first += cell {
		for way := range ways {
			for b := range cell {
				from, to := interleaved, way*pieceLen+first+b
				if m == byMerging {
					from, to = to, from
				}
				table[(to/pieceLen*ways+from/pieceLen)*pieceLen+to%pieceLen] = byte(from % pieceLen)
				interleaved++
			}
		}
	}
}

// moveCells moves a box of cells one by one, with its longest side innermost,
// or in the order of the output if they are whole cache lines.
func moveCells(dst, src []byte, cell int, a, b, inner axis) {
	if b.n >= inner.n || cell >= lineBytes {
		b, inner = inner, b
	}
	if a.n > inner.n && cell < lineBytes {
		a, inner = inner, a
	}
	move := moveRuns
	switch cell {
	case 1:
		move = moveFixed[[1]byte]
	case 2:
		move = moveFixed[[2]byte]
	case 3:
		move = moveFixed[[3]byte]
	case 4:
		move = moveFixed[[4]byte]
	case 12:
		move = moveFixed[[12]byte]
	}
	for i := range a.n {
		for j := range b.n {
			move(dst[i*a.dst+j*b.dst:], src[i*a.src+j*b.src:], cell, inner)
		}
	}
}

func moveRuns(dst, src []byte, cell int, a axis) {
	if cell >= 2*pieceLen {
		simd.CopyRuns(dst, src, a.dst, a.src, a.n, cell)
		return
	}
	for i := range a.n {
		copy(dst[i*a.dst:][:cell], src[i*a.src:])
	}
}

// moveFixed checks its bounds once, at the last cell.
func moveFixed[Cell any](dst, src []byte, cell int, a axis) {
	to, from := unsafe.Pointer(&dst[:(a.n-1)*a.dst+cell][0]), unsafe.Pointer(&src[:(a.n-1)*a.src+cell][0])
	move := func(dst, src int) { *(*Cell)(unsafe.Add(to, dst)) = *(*Cell)(unsafe.Add(from, src)) }
	d, s := 0, 0
	for range a.n / 2 {
		move(d, s)
		move(d+a.dst, s+a.src)
		d, s = d+2*a.dst, s+2*a.src
	}
	if a.n%2 != 0 {
		move(d, s)
	}
}

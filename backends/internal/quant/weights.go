package quant

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/kernelapi"
)

// weights are the right factor: a run of matrices, which the micro-kernels read as int8.
type weights struct {
	weightShape
	data, zeros []byte // the zero points go by column, through all the matrices
}

type weightShape struct {
	coding
	matrices, columns int
	// The depth is taps by channels. A transposed matrix lies as [column][channel][tap], and the others have one tap.
	taps, channels int
	transposed     bool
	// run elements of the depth are neighbours in the left factor too. Each run is padded to whole quads.
	run int
	// depthwise says that column j takes channel j of the left factor, at each tap.
	depthwise bool
}

func (w *weightShape) depth() int { return w.taps * w.channels }

func (w *weightShape) steps() int {
	if w.depthwise {
		return w.taps
	}
	return w.depth() / max(w.run, 1) * ceilDiv(w.run, quadLen)
}

func (w *weightShape) chunks() int { return ceilDiv(w.columns, chunkWidth) }

// packedBytes has steps to spare, so that even an empty chunk has an address, and the last tile can be read whole.
func (w *weightShape) packedBytes() int {
	return (w.matrices*ceilDiv(w.columns, panelWidth)*w.steps() + tileSteps) * stepBytes
}

// A chunk is up to chunkWidth columns, packed as [block of steps][panel][step][column][quad].
type chunk struct {
	quads         []int8
	panels, steps int
	sums          [chunkWidth]int32 // of each column
	rests         []rest
}

// A rest holds what has been taken out of some steps of half a panel, to keep them within the QuadLimit.
type rest struct {
	column int
	steps  []int32
	quads  []int8
}

// block returns the panels that have a step, from that step on, and the bytes from one to the next.
func (k *chunk) block(step int) (quads []int8, gap int) {
	first := step - step%blockSteps
	return k.quads[(first*k.panels+step-first)*stepBytes:], min(blockSteps, k.steps-first) * stepBytes
}

// quadAt returns the quads of a step, from a column on.
func (k *chunk) quadAt(step, column int) []int8 {
	quads, gap := k.block(step)
	return quads[column/panelWidth*gap+column%panelWidth*quadLen:]
}

// packedWeights are all the chunks of some weights.
type packedWeights struct {
	shape  weightShape
	zeros  []byte // which depthwise weights have had subtracted
	chunks []chunk
	narrow bool // the chunks are within the QuadLimit
	room   scratch.Floats
}

func (p *packedWeights) PackedSize() int {
	size := 4 * (len(p.room) + len(p.chunks)*chunkWidth)
	for i := range p.chunks {
		for _, r := range p.chunks[i].rests {
			size += 4*len(r.steps) + len(r.quads)
		}
	}
	return size
}

func (p *packedWeights) suits(w *weights) bool {
	return p.shape == w.weightShape && (!w.depthwise || bytes.Equal(p.zeros, w.zeros))
}

// layOut finds room for all the chunks of w.
func (p *packedWeights) layOut(w *weights) {
	p.shape, p.chunks = w.weightShape, p.chunks[:0]
	room := take[int8](&p.room, w.packedBytes())
	for i := range w.matrices * w.chunks() {
		p.chunks = append(p.chunks, w.chunkIn(room, i))
		room = room[p.chunks[i].panels*w.steps()*stepBytes:]
	}
}

func (w *weights) chunkIn(room []int8, index int) chunk {
	return chunk{quads: room, panels: min(chunkPanels, ceilDiv(w.columns-index%w.chunks()*chunkWidth, panelWidth)), steps: w.steps()}
}

func (w *weights) chunksPerPiece() int { return ceilDiv(4*pieceLen, chunkWidth*max(w.depth(), 1)) }

// packConstant also prepares for the narrow micro-kernel, if that will pay. A limit of 0 is none.
func (w *weights) packConstant(c *kernelapi.Call, isa simd.ISA, limit int) *packedWeights {
	p := &packedWeights{zeros: bytes.Clone(w.zeros), narrow: true, room: scratch.Lasting[float32](w.packedBytes() / 4)}
	p.layOut(w)
	c.Parallel(len(p.chunks), w.chunksPerPiece(), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			if w.pack(c, isa, &p.chunks[i], i); limit > 0 && !w.depthwise {
				p.chunks[i].findRests(c, limit)
			}
		}
	})
	halves, split := 0, 0
	for i := range p.chunks {
		halves += 2 * p.chunks[i].panels * w.steps()
		for _, r := range p.chunks[i].rests {
			split += len(r.steps)
		}
	}
	// Each rest costs a step more. Beyond this share of them, widening all the weights costs less.
	const worthSplitting = 0.3
	p.narrow = float64(split*isa.QuadPanels()) <= worthSplitting*float64(halves)
	c.Parallel(len(p.chunks), w.chunksPerPiece(), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			if p.narrow {
				p.chunks[i].splitRests()
			} else {
				p.chunks[i].rests = nil
			}
		}
	})
	return p
}

// findRests lists the steps in which two neighbouring weights add up to more than limit, in size.
func (k *chunk) findRests(c *kernelapi.Call, limit int) {
	meter, steps := pace.Meter{Call: c}, make([]int32, k.steps)
	for column := 0; column < k.panels*panelWidth; column += halfWidth {
		count := 0
		for step := 0; step < k.steps; step += blockSteps {
			meter.Count(blockSteps)
			count += simd.FindSparseQuads(&steps[count], &k.quadAt(step, column)[0], step, min(blockSteps, k.steps-step), int16(limit))
		}
		if count > 0 {
			k.rests = append(k.rests, rest{column: column, steps: slices.Clone(steps[:count])})
		}
	}
}

// splitRests halves the weights of those steps. Neither half is beyond 64 in size.
func (k *chunk) splitRests() {
	const size = halfWidth * quadLen
	for i := range k.rests {
		r := &k.rests[i]
		r.quads = make([]int8, len(r.steps)*size)
		for at, step := range r.steps {
			kept, taken := (*[size]int8)(k.quadAt(int(step), r.column)), (*[size]int8)(r.quads[at*size:])
			for j, weight := range kept {
				kept[j], taken[j] = weight>>1, weight-weight>>1
			}
		}
	}
}

var (
	quadOfOnes = [quadLen]uint8{1, 1, 1, 1}
	noOffsets  [blockSteps]int32
)

// pack fills the chunk with that index among all the matrices.
func (w *weights) pack(c *kernelapi.Call, isa simd.ISA, k *chunk, index int) {
	first := index % w.chunks() * chunkWidth
	matrix, columns := w.data[index/w.chunks()*w.columns*w.depth():], min(chunkWidth, w.columns-first)
	if k.sums = [chunkWidth]int32{}; columns%panelWidth != 0 {
		for part := range pace.Chunks(c, k.quads[:k.panels*k.steps*stepBytes]) {
			clear(part)
		}
	}
	switch {
	case k.steps == 0:
	case w.depthwise:
		w.packChannels(c, k, first, columns)
		return
	case w.transposed:
		w.packColumns(c, isa, k, matrix[first*w.depth():], columns)
	default:
		w.packRows(c, k, matrix[first:], columns)
	}
	for step := 0; step < k.steps; step += blockSteps {
		quads, gap := k.block(step)
		isa.MulQuads(&k.sums[0], &k.sums[0], &quadOfOnes[0], &quads[0], noOffsets[:1], noOffsets[:gap/stepBytes], 0, 0, k.panels, gap, 0)
	}
}

func (w *weights) packRows(c *kernelapi.Call, k *chunk, matrix []byte, columns int) {
	const together = 2 * panelWidth
	meter := pace.Meter{Call: c}
	for step := 0; step < k.steps; step += blockSteps {
		quads, gap := k.block(step)
		rows, depth := matrix[step*quadLen*w.columns:], min(blockSteps*quadLen, w.depth()-step*quadLen)
		meter.Count(depth * columns)
		for column := 0; column < columns; column += together {
			done := 0
			if column+together <= columns {
				done = depth / quadLen
				simd.PackQuads(&quads[column/panelWidth*gap], &rows[column], done, w.columns, gap, w.flip)
			}
			for j := column; j < min(column+together, columns) && done*quadLen < depth; j++ {
				panel := quads[j/panelWidth*gap+j%panelWidth*quadLen:]
				clear(panel[(depth-1)/quadLen*stepBytes:][:quadLen])
				for p := done * quadLen; p < depth; p++ {
					panel[p/quadLen*stepBytes+p%quadLen] = int8(rows[p*w.columns+j] ^ w.flip)
				}
			}
		}
	}
}

var orderedColumns scratch.Objects[scratch.Floats]

// packColumns puts a panel's columns in the order of the steps, and transposes their quads as if they were floats.
func (w *weights) packColumns(c *kernelapi.Call, isa simd.ISA, k *chunk, matrix []byte, columns int) {
	meter, buffer := pace.Meter{Call: c}, orderedColumns.Get()
	for first := 0; first < columns; first += panelWidth {
		count := min(panelWidth, columns-first)
		ordered := buffer.Take(count * k.steps)
		for j := range count {
			w.order(&meter, isa, attr.Bytes(ordered[j*k.steps:][:k.steps]), matrix[(first+j)*w.depth():][:w.depth()])
		}
		for step := 0; step < k.steps; step += blockSteps {
			meter.Count(blockSteps * panelWidth)
			panel := attr.Elements[float32](attr.Bytes(k.quadAt(step, first)))
			gemm.Transpose(panel, ordered[step:], count, min(blockSteps, k.steps-step), panelWidth, k.steps)
		}
	}
	orderedColumns.Put(buffer)
}

// order recodes a filter with its taps outermost, and pads each run with zeros.
func (w *weights) order(meter *pace.Meter, isa simd.ISA, dst, filter []byte) {
	taps, tapsPerRun, padded := w.taps, w.run/w.channels, roundUp(w.run, quadLen)
	for run := range taps / tapsPerRun {
		to := dst[run*padded:][:padded]
		for tap := 0; tap < tapsPerRun && taps > 1; tap++ {
			meter.Count(w.channels)
			channels, at := to[tap*w.channels:][:w.channels], run*tapsPerRun+tap
			for i := range channels {
				channels[i], at = filter[at], at+taps
			}
		}
		from := to
		if taps == 1 {
			from = filter
		}
		for lo, hi := range pace.Spans(meter.Call, w.run) {
			isa.FlipBytes(to[lo:hi], from[lo:], w.flip)
		}
		clear(to[w.run:])
	}
}

// packChannels gives each tap of each filter an int32, less its zero point.
func (w *weights) packChannels(c *kernelapi.Call, k *chunk, first, columns int) {
	meter := pace.Meter{Call: c}
	for j := range columns {
		zero := w.zeroAt(w.zeros, first+j)
		for tap, b := range w.data[(first+j)*w.taps:][:w.taps] {
			meter.Count(1)
			weight := w.value(b) - zero
			binary.LittleEndian.PutUint32(attr.Bytes(k.quadAt(tap, j)), uint32(weight))
			k.sums[j] += weight
		}
	}
}

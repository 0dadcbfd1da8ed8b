package recurrent

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/backends/internal/simd"
)

// How the work is cut. None of this changes a result.
const (
	cachedWeights = 80 << 10 // so many stay in a core's cache
	blockUnits    = 64       // more weights are read in blocks of so many units
	blockRows     = 48       // the most sequences that are multiplied together
	leastRows     = 6        // the fewest that repay reading weights which are not cached
	readWork      = 2        // the multiply-adds that take as long as reading a cached weight
	taskWork      = 1 << 17  // the fewest multiply-adds that are worth a thread
)

// A span is some sequences, or some units.
type span struct{ first, count int }

// part returns one of so many parts of n, which are cut at multiples of unit.
func part(i, parts, n, unit int) span {
	units := gemm.CeilDiv(n, unit)
	first := i * units / parts * unit
	return span{first, min((i+1)*units/parts*unit, n) - first}
}

// takeSteps gives each thread its own sequences if there are enough. Otherwise they share every step.
func (j *job) takeSteps() {
	c, weights, rows := j.call, len(j.panels), 1
	if weights > cachedWeights {
		rows = leastRows
	}
	work := (j.batch + readWork) * weights
	j.rowParts = max(gemm.CeilDiv(j.batch, blockRows), min(c.Threads(), j.batch/rows, work*j.steps/taskWork))
	if j.rowParts > c.Threads() {
		j.rowParts = min(j.batch, gemm.CeilDiv(j.rowParts, c.Threads())*c.Threads())
	}
	j.unitParts = min(min(c.Threads(), work/taskWork)/j.rowParts, j.hidden/gemm.PanelWidth)
	if j.unitParts < 2 {
		c.Parallel(j.rowParts, 1, j.sequenceBody)
		return
	}
	for j.turn = 0; j.turn < j.steps; j.turn++ {
		for i := range j.stages {
			j.stage = &j.stages[i]
			c.Parallel(j.rowParts*j.unitParts, 1, j.stageBody)
		}
	}
}

// A workspace is the memory of one running task.
type workspace struct {
	gates scratch.Floats
	step  cellStep
}

// A worker takes the steps of some units of some sequences.
type worker struct {
	*job
	rows, units span
	room        *workspace
	meter       pace.Meter
}

func (j *job) newWorker(rowPart int, units span) worker {
	return worker{j, part(rowPart, j.rowParts, j.batch, 1), units, j.workspaces.Get(), pace.Meter{Call: j.call}}
}

func (w *worker) release() {
	w.room.step = cellStep{}
	w.workspaces.Put(w.room)
}

func (j *job) runSequences(i, _ int) {
	w := j.newWorker(i, span{0, j.hidden})
	for turn := range j.steps {
		for i := range j.stages {
			w.advance(turn, &j.stages[i])
		}
	}
	w.release()
}

func (j *job) runStage(i, _ int) {
	w := j.newWorker(i%j.rowParts, part(i/j.rowParts, j.unitParts, j.hidden, gemm.PanelWidth))
	w.advance(j.turn, j.stage)
	w.release()
}

// toAndFro counts to n forward and backward by turns, so that a turn starts with the weights that are still in the cache.
func toAndFro(turn, i, n int) int {
	if turn%2 == 1 {
		return n - 1 - i
	}
	return i
}

func (w *worker) advance(turn int, s *stage) {
	blocks := 1
	if s.gates*w.units.count*w.hidden > cachedWeights {
		blocks = gemm.CeilDiv(w.units.count, blockUnits)
	}
	for i := range blocks {
		units := part(toAndFro(turn, i, blocks), blocks, w.units.count, blockUnits)
		units.first += w.units.first
		w.advanceBlock(turn, s, units)
	}
}

func (w *worker) advanceBlock(turn int, s *stage, units span) {
	step, before, after := &w.room.step, w.states[turn%2].Data, w.states[1-turn%2].Data
	step.units, step.width = units, padded(units.count)
	gates, vectors := w.startFromBias(s, step), before
	if s.takesReset {
		vectors = w.reset.Data
	}
	w.addProducts(turn, gates, &vectors[w.rows.first*w.hidden], s, units)
	for i := range w.rows.count {
		sequence := w.rows.first + i
		row, running := w.rowAt(turn, sequence)
		step.at = sequence*w.hidden + units.first
		step.gates, step.x = gates[i*s.gates*step.width:], w.x.Data[row*w.x.Stride+units.first:]
		step.h, step.next, step.out = step.of(before), step.of(after), w.out.Data[row*w.hidden+units.first:][:units.count]
		if w.prefetchX(turn+1, sequence, s, units); running {
			s.finish(w.job, step)
		} else {
			copy(step.next, step.h)
			clear(step.out)
		}
	}
}

// startFromBias returns the memory that a block's gates are summed in, with a row for each sequence.
func (w *worker) startFromBias(s *stage, step *cellStep) []float32 {
	stride := s.gates * step.width
	gates := w.room.gates.Take(w.rows.count * stride)
	if w.bias == nil {
		clear(gates)
		return gates
	}
	for g := range s.gates {
		gate := gates[g*step.width:][:step.width]
		clear(gate[copy(gate, w.bias[(s.first+g)*w.hidden+step.units.first:][:step.units.count]):])
	}
	for done := stride; done < len(gates); {
		done += copy(gates[done:], gates[:done])
	}
	return gates
}

// prefetchX asks for the gates of x that a later turn will add.
func (w *worker) prefetchX(turn, sequence int, s *stage, units span) {
	const size = 4
	if row, running := w.rowAt(turn, sequence); running {
		first := attr.Bytes(w.x.Data[row*w.x.Stride+s.first*w.hidden+units.first:])
		simd.PrefetchRows(&first[0], s.gates, units.count*size, w.hidden*size)
	}
}

func (w *worker) addProducts(turn int, gates []float32, vectors *float32, s *stage, units span) {
	const line = 64
	rows, depth, cols, count := w.rows.count, w.hidden, padded(units.count), s.gates
	if units.count == w.hidden && cols < blockUnits { // a gate is too narrow alone, and their panels follow each other
		cols, count = s.gates*cols, 1
	}
	stride, gap := count*cols, depth*gemm.PanelWidth
	for i := range count {
		g := toAndFro(turn, i, count)
		c, a, b := &gates[g*cols], vectors, w.panels[((s.first+g)*padded(w.hidden)+units.first)*depth:]
		if rows <= gemm.ThinRows {
			w.isa.MulRowsF32(c, a, &b[0], rows, cols, depth, stride, depth, gemm.PanelWidth, gap)
		} else {
			ahead, aheadStep := &b[min(w.format.TilePanels*gap, len(b)-1)], min(line, gemm.CeilDiv(2*line*leastRows, rows))
			w.isa.MulPanelsF32(c, c, a, &b[0], ahead, rows, depth, stride, stride, depth, gemm.PanelWidth, aheadStep,
				cols/gemm.PanelWidth, gemm.PanelWidth, gemm.PanelWidth, gap, gap)
		}
		w.meter.Count(rows * cols * (depth/gemm.PanelWidth + 1))
	}
}

// rowAt returns the row of x and out for a sequence's turn, and whether the sequence is that long.
func (j *job) rowAt(turn, sequence int) (row int, running bool) {
	length, step := j.steps, turn
	if len(j.lengths) > 0 {
		length = j.lengths[sequence]
	}
	if j.reverse && turn < length {
		step = length - 1 - turn
	}
	return step*j.batch + sequence, turn < length
}

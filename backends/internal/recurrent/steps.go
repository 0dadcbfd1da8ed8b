package recurrent

import (
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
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

// A worker takes the steps of some units of some sequences.
type worker struct {
	*job
	rows, units span
	room        *scratch.Floats
	meter       pace.Meter
}

func (j *job) newWorker(rowPart int, units span) worker {
	return worker{j, part(rowPart, j.rowParts, j.batch, 1), units, j.workspaces.Get(), pace.Meter{Call: j.call}}
}

func (j *job) runSequences(i, _ int) {
	w := j.newWorker(i, span{0, j.hidden})
	for turn := range j.steps {
		for i := range j.stages {
			w.advance(turn, &j.stages[i])
		}
	}
	j.workspaces.Put(w.room)
}

func (j *job) runStage(i, _ int) {
	w := j.newWorker(i%j.rowParts, part(i/j.rowParts, j.unitParts, j.hidden, gemm.PanelWidth))
	w.advance(j.turn, j.stage)
	j.workspaces.Put(w.room)
}

// advance goes through the blocks of units forward and backward by turns,
// so that it starts with the weights that are still in the cache.
func (w *worker) advance(turn int, s *stage) {
	blocks := 1
	if s.gates*w.units.count*w.hidden > cachedWeights {
		blocks = gemm.CeilDiv(w.units.count, blockUnits)
	}
	for i := range blocks {
		if turn%2 == 1 {
			i = blocks - 1 - i
		}
		units := part(i, blocks, w.units.count, blockUnits)
		units.first += w.units.first
		w.advanceBlock(turn, s, units)
	}
}

func (w *worker) advanceBlock(turn int, s *stage, units span) {
	width := padded(units.count)
	gates := gemm.Rows(w.room.Take(w.rows.count*s.gates*width), s.gates*width)
	for i := range w.rows.count {
		start := w.bias
		if s.startsFromX {
			row, _ := w.rowAt(turn, w.rows.first+i)
			start = w.x.From(row, 0).Data
		}
		for g := range s.gates {
			gate, copied := gates.From(i, g*width).Data[:width], 0
			if start != nil {
				copied = copy(gate, start[(s.first+g)*w.hidden+units.first:][:units.count])
			}
			clear(gate[copied:])
		}
	}
	vectors := w.states[turn%2]
	if s.takesReset {
		vectors = w.reset
	}
	w.addProducts(gates, vectors.From(w.rows.first, 0), s, units)
	for i := range w.rows.count {
		sequence := w.rows.first + i
		row, running := w.rowAt(turn, sequence)
		step := cellStep{
			units: units, at: sequence*w.hidden + units.first, width: width,
			gates: gates.From(i, 0).Data, x: w.x.From(row, units.first).Data,
		}
		step.h, step.next = step.of(w.states[turn%2].Data), step.of(w.states[1-turn%2].Data)
		out := w.out.From(row, units.first).Data[:units.count]
		if running {
			s.finish(w.job, step)
			copy(out, step.next)
		} else {
			copy(step.next, step.h)
			clear(out)
		}
	}
}

func (w *worker) addProducts(gates, vectors gemm.Matrix[float32], s *stage, units span) {
	const line = 64
	rows, depth, cols, count := w.rows.count, w.hidden, padded(units.count), s.gates
	if units.count == w.hidden { // the gates' panels follow each other
		cols, count = s.gates*cols, 1
	}
	gap := depth * gemm.PanelWidth
	for g := range count {
		c, a, b := &gates.Data[g*cols], &vectors.Data[0], w.panels[((s.first+g)*padded(w.hidden)+units.first)*depth:]
		if rows <= gemm.ThinRows {
			w.isa.MulRowsF32(c, a, &b[0], rows, cols, depth, gates.Stride, vectors.Stride, gemm.PanelWidth, gap)
		} else {
			ahead, aheadStep := &b[min(w.format.TilePanels*gap, len(b)-1)], min(line, gemm.CeilDiv(2*line*leastRows, rows))
			w.isa.MulPanelsF32(c, c, a, &b[0], ahead, rows, depth, gates.Stride, gates.Stride, vectors.Stride, gemm.PanelWidth, aheadStep,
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

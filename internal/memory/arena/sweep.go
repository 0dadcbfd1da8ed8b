package arena

import (
	"slices"
	"time"
)

// A free chunk goes back to the system after one to two periods without use.
const sweepPeriod = 5 * time.Second

// A sweeper knows which chunks were in use during the current period. Ages are
// kept by chunk, since a large free span may be busy at one end only.
type sweeper struct {
	timer *time.Timer // nil while there is nothing to give back
	used  []bool
}

// cover extends the record up to the given offset.
func (w *sweeper) cover(end int) {
	if missing := roundUp(end, chunk)/chunk - len(w.used); missing > 0 {
		w.used = append(w.used, make([]bool, missing)...)
	}
}

func (w *sweeper) touch(e extent) {
	for i := uint(e.offset) / chunk; i <= uint(e.end()-1)/chunk; i++ {
		w.used[i] = true
	}
}

// idleRuns returns the parts of e that lie in unused chunks, from the right.
func (w *sweeper) idleRuns(e extent) (runs []extent) {
	for end := e.end(); end > e.offset; {
		start := max(roundDown(end-1, chunk), e.offset)
		switch last := len(runs) - 1; {
		case w.used[start/chunk]:
		case last >= 0 && runs[last].offset == end:
			runs[last] = extent{start, runs[last].end() - start}
		default:
			runs = append(runs, extent{start, end - start})
		}
		end = start
	}
	return runs
}

func (w *sweeper) stop() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

// scheduleSweep starts the timer if the warm span s has something to give back.
func (a *Arena) scheduleSweep(s *span) {
	if a.sweeper.timer == nil && s.unpinned().size > 0 && !a.closed.Load() {
		a.sweeper.timer = time.AfterFunc(sweepPeriod, a.sweep)
	}
}

// scheduleSweeps is scheduleSweep for every warm span.
func (a *Arena) scheduleSweeps() {
	for s := range a.space.warm.downTo(page) {
		if a.scheduleSweep(s); a.sweeper.timer != nil {
			return
		}
	}
}

// sweep ends a period, and gives back the free chunks that were not used in it.
func (a *Arena) sweep() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sweeper.stop(); a.closed.Load() {
		return
	}
	var idle []*span
	for _, s := range slices.Collect(a.space.warm.downTo(page)) {
		for _, run := range a.sweeper.idleRuns(s.unpinned()) {
			part := a.space.carve(s, run)
			idle, s = append(idle, part), part.left
		}
	}
	clear(a.sweeper.used)
	if len(idle) > 0 {
		// The live set has shrunk, so garbage may not pile up to its old size.
		a.collector.growUpTo = min(a.collector.growUpTo, nextCollection(a.stats.InUse))
	}
	if a.giveBack(idle) {
		a.scheduleSweeps()
	}
}

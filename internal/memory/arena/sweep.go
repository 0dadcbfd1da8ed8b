package arena

import "time"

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

// idleRuns returns the runs of unused whole chunks in e, from the right.
func (w *sweeper) idleRuns(e extent) (runs []extent) {
	e = e.wholeChunks()
	for offset := e.end() - chunk; offset >= e.offset; offset -= chunk {
		switch last := len(runs) - 1; {
		case w.used[offset/chunk]:
		case last >= 0 && runs[last].offset == offset+chunk:
			runs[last] = extent{offset, runs[last].size + chunk}
		default:
			runs = append(runs, extent{offset, chunk})
		}
	}
	return runs
}

func (w *sweeper) stop() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

// scheduleSweep starts the timer if the warm extent e has something to give back.
func (a *Arena) scheduleSweep(e extent) {
	if a.sweeper.timer == nil && e.wholeChunks().size > 0 && !a.closed.Load() {
		a.sweeper.timer = time.AfterFunc(sweepPeriod, a.sweep)
	}
}

// sweep ends a period.
func (a *Arena) sweep() {
	a.reclaiming.Lock()
	defer a.reclaiming.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()

	a.sweeper.stop()
	if a.giveBackIdle() {
		// The live set has shrunk, so garbage may not pile up to its old size.
		a.collectAt = min(a.collectAt, nextCollection(a.stats.InUse))
	}
	clear(a.sweeper.used)
	for _, s := range a.space.withWholeChunks() {
		a.scheduleSweep(s.extent)
	}
}

// trimToBudget gives back every free chunk at once if gaps between blocks have
// pushed resident memory past the budget.
func (a *Arena) trimToBudget() {
	if stats := a.Stats(); stats.Resident <= roundUp(stats.Budget, chunk)+chunk {
		return
	}
	a.reclaiming.Lock()
	defer a.reclaiming.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.sweeper.used)
	a.giveBackIdle()
}

// giveBackIdle discards the free chunks that were not used in this period, and
// reports whether there were any. The caller holds reclaiming, and mu, which is
// given up during the system calls.
func (a *Arena) giveBackIdle() bool {
	if a.closed.Load() {
		return false
	}
	var idle []*span
	for _, s := range a.space.withWholeChunks() {
		for _, run := range a.sweeper.idleRuns(s.extent) {
			part := a.space.carve(s, run)
			idle, s = append(idle, part), part.left
		}
	}
	a.users++
	for _, s := range idle {
		a.mu.Unlock()
		// Memory that the system will not take is still fit for use, and
		// asking again would not help.
		_ = a.region.Discard(s.offset, s.size)
		a.mu.Lock()
		a.stats.Resident -= s.size
		a.space.release(s, cold)
	}
	_ = a.leave() // Nobody waits for a sweep.
	return len(idle) > 0
}

package arena

import "context"

const (
	// minAllowance keeps a tiny budget from being used up by rounding to pages.
	minAllowance = 256 << 10
	// minWarm is the free memory that is worth keeping however little was ever in use.
	minWarm = 16 * chunk
	// prepareStep is how much the system backs between two looks at the context.
	prepareStep = 8 * chunk
)

// residency tracks memory on its way from and to the system. It is guarded by Arena.mu.
type residency struct {
	arriving int           // promised room under the ceiling, and not yet Resident
	leaving  int           // still Resident, and being given back
	left     chan struct{} // if not nil, closed when some has left
	refused  bool          // the system did not take the last that it was offered

	discard func(offset, size int) error // Region.Discard, but for tests
}

// ceiling returns the limit on resident memory and loans together.
func (a *Arena) ceiling() int {
	budget := a.stats.Budget
	if a.residency.refused { // Gaps stay resident, so they need more of an allowance.
		return 2*budget + regionSlack
	}
	return budget + max(budget/4, minAllowance)
}

// pinned returns the memory that cannot be given back: the pages that blocks touch.
func (a *Arena) pinned() int {
	return a.stats.Resident + a.residency.arriving - a.residency.leaving - a.space.freePages
}

// excess returns by how much size more bytes would pass the ceiling.
func (a *Arena) excess(size int) int {
	return a.stats.Resident + a.residency.arriving + a.lender.lent + size - a.ceiling()
}

// grow takes a span that is not all warm, or returns nil if there is no room
// under the ceiling or in the region. Like all that follows, it is called with
// mu held, and gives it up during system calls and waits.
func (a *Arena) grow(ctx context.Context, size int) (*span, error) {
	unit := chunk
	if a.pinned()+a.lender.lent+size+chunk > a.ceiling() {
		unit = page
	}
	s, fresh := a.space.takeCold(size, unit)
	for s == nil && a.residency.leaving > 0 {
		if err := a.awaitLeaving(ctx); err != nil {
			return nil, err
		}
		s, fresh = a.space.takeCold(size, unit)
	}
	if s == nil {
		return nil, nil
	}
	ok, err := a.makeRoom(ctx, totalSize(fresh))
	if ok {
		fresh, err = a.prepare(ctx, s, fresh)
	}
	if a.closed.Load() {
		err = ErrClosed
	}
	if !ok || err != nil {
		a.space.undoTakeCold(s, fresh)
		a.scheduleSweeps()
		return nil, err
	}
	a.space.shrink(s, size)
	return s, nil
}

// makeRoom reports whether size more bytes fit under the ceiling, once free
// memory has been given back and, failing that, loans recalled.
func (a *Arena) makeRoom(ctx context.Context, size int) (bool, error) {
	// Under a generous budget, gaps that nothing fits should not pile up either.
	if surplus := a.stats.Resident + size - 2*max(a.stats.Peak, a.stats.InUse) - minWarm; surplus > 0 {
		a.giveBack(a.space.takeSurplus(surplus, chunk))
	}
	for a.excess(size) > 0 {
		a.recallLoans(a.stats.Budget - a.stats.InUse)
		a.trim(size)
		switch excess := a.excess(size); {
		case excess <= 0:
		case a.residency.leaving > 0:
			if err := a.awaitLeaving(ctx); err != nil {
				return false, err
			}
		case excess <= a.lender.lent:
			a.recallLoans(a.lender.lent - excess)
		default:
			return false, nil
		}
	}
	return true, nil
}

// trim gives back free memory until size more bytes fit under the ceiling, or no
// more can go. Whole chunks go first, since giving back a page breaks a huge one.
func (a *Arena) trim(size int) {
	for excess := a.excess(size); excess > 0 && a.space.freePages > 0; excess = a.excess(size) {
		surplus := a.space.takeSurplus(excess, chunk)
		if len(surplus) == 0 {
			// A batch spares the next allocations the search.
			surplus = a.space.takeSurplus(min(max(excess, a.stats.Budget/64), 4*chunk), page)
		}
		if !a.giveBack(surplus) {
			return
		}
	}
}

// prepare has the system back s, and returns the fresh parts that it did not get to.
func (a *Arena) prepare(ctx context.Context, s *span, fresh []extent) (unprepared []extent, err error) {
	size, done := totalSize(fresh), s.offset
	a.residency.arriving += size
	a.mu.Unlock()
	for done < s.end() && err == nil {
		end := min(roundDown(done, chunk)+prepareStep, s.end())
		if err = a.region.Prepare(done, end-done); err == nil {
			if done = end; done < s.end() {
				err = ctx.Err()
			}
		}
	}
	a.mu.Lock()
	for _, e := range fresh {
		if start := max(e.offset, done); start < e.end() {
			unprepared = append(unprepared, extent{start, e.end() - start})
		}
	}
	a.residency.arriving -= size
	a.stats.Resident += size - totalSize(unprepared)
	a.sweeper.cover(s.end())
	return unprepared, err
}

// giveBack discards spans that were warm, and reports whether it is worth offering
// more. Those that the system does not take are warm again, and still count as resident.
func (a *Arena) giveBack(spans []*span) bool {
	r := &a.residency
	for _, s := range spans {
		r.leaving += s.size
	}
	a.users++
	took := true
	for _, s := range spans {
		if took {
			a.mu.Unlock()
			took = r.discard(s.offset, s.size) == nil
			a.mu.Lock()
			r.refused = !took
		}
		r.leaving -= s.size
		if took {
			a.stats.Resident -= s.size
			a.space.release(s, cold)
		} else {
			a.space.release(s, warm)
		}
		if r.left != nil {
			close(r.left)
			r.left = nil
		}
	}
	_ = a.leave() // Whoever gives memory back has no use for an error from munmap.
	return took && !a.closed.Load()
}

// awaitLeaving waits for another goroutine to give some memory back.
func (a *Arena) awaitLeaving(ctx context.Context) error {
	if a.residency.left == nil {
		a.residency.left = make(chan struct{})
	}
	return a.await(ctx, a.residency.left)
}

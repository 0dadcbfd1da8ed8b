package arena

import (
	"slices"
	"testing"
)

func lend(t *testing.T, a *Arena, size int, evict func()) *Loan {
	t.Helper()
	l, ok := a.Lend(size, evict)
	if !ok {
		t.Fatalf("no loan of %d bytes, with %d lendable", size, a.Lendable())
	}
	return l
}

func TestLoansAreRecalledLeastRecentlyUsedFirst(t *testing.T) {
	a := openUncollected(t, 16*mib)
	var evicted []int
	loans := make([]*Loan, 4)
	for i := range loans {
		loans[i] = lend(t, a, 4*mib, func() {
			loans[i].Return() // No lock is held.
			evicted = append(evicted, i)
		})
	}
	if _, ok := a.Lend(1, func() {}); ok || a.Lendable() != 0 || a.Cached() != 16*mib {
		t.Fatalf("%d bytes on loan, and %d lendable", a.Cached(), a.Lendable())
	}
	loans[0].Touch()
	alloc(t, a, 5*mib)
	loans[3].Touch()
	alloc(t, a, 4*mib)
	if want := []int{1, 2, 0}; !slices.Equal(evicted, want) || a.Cached() != 4*mib {
		t.Errorf("evicted %v, want %v; %d bytes on loan", evicted, want, a.Cached())
	}
	for _, l := range append(loans, nil, loans[3]) {
		l.Touch()
		l.Return()
	}
	if a.Cached() != 0 || a.Lendable() != 7*mib || len(evicted) != 3 {
		t.Errorf("%d bytes on loan, %d lendable, evicted %v", a.Cached(), a.Lendable(), evicted)
	}
}

func TestWarmMemoryMakesWayForALoan(t *testing.T) {
	a := open(t, 32*mib)
	fill(alloc(t, a, 32*mib), 1).DropOwner()
	lend(t, a, 32*mib, func() {})
	checkCeiling(t, a)
	checkResidentIsHonest(t, a)
	if alloc(t, a, 8); a.Cached() != 0 {
		t.Error("a warm allocation passed the budget")
	}
}

func TestGarbageGoesBeforeALoan(t *testing.T) {
	a := open(t, 32*mib)
	lend(t, a, 16*mib, func() { t.Error("evicted for the sake of garbage") })
	for range 50 {
		if err := forget(a, mib); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRefusalRecallsNoLoan(t *testing.T) {
	a := openUncollected(t, 8*mib)
	alloc(t, a, 4*mib)
	lend(t, a, 4*mib, func() { t.Error("evicted in vain") })
	if _, err := a.Alloc(5 * mib); err == nil {
		t.Error("the budget was passed")
	}
}

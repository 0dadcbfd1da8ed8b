package arena

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// openUncollected is open for tests that forget no block.
func openUncollected(t testing.TB, budget int) *Arena {
	a := open(t, budget)
	a.collector.collect = func(time.Duration) {}
	return a
}

func checkCeiling(t testing.TB, a *Arena) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	if held := a.stats.Resident + a.lender.lent; held > a.stats.Budget/4*5 || a.stats.InUse > a.stats.Budget {
		t.Errorf("%+v, with %d bytes on loan", a.stats, a.lender.lent)
	}
}

// fill writes to every page of b.
func fill(b *Block, mark byte) *Block {
	for i := 0; i < len(b.Bytes()); i += page {
		b.Bytes()[i] = mark
	}
	return b
}

func TestKeptResultsDoNotWallOffAGrowingBuffer(t *testing.T) {
	for _, budget := range []int{64 * mib, 4096 * mib} {
		for _, kept := range []int{4, 5000, 300_000} {
			for _, overlap := range []bool{false, true} { // The next buffer comes before the last goes.
				a := openUncollected(t, budget)
				last := alloc(t, a, 0)
				for size := 400_000; size < 20*mib; size += 400_000 {
					if !overlap {
						last.DropOwner()
					}
					next := alloc(t, a, size)
					last.DropOwner()
					last = next
					alloc(t, a, kept)
					checkCeiling(t, a)
				}
				if stats := a.Stats(); stats.Resident > 2*stats.Peak+minWarm+chunk || last.Offset() > 8*stats.Peak {
					t.Errorf("keeping %d bytes at each step: %+v, and the buffer is at %d", kept, stats, last.Offset())
				}
				a.Close()
			}
		}
	}
}

// scatter fills the budget with blocks of one size, and keeps one in every so many.
func scatter(t *testing.T, a *Arena, size, every int) (kept []*Block) {
	var all []*Block
	for range a.Stats().Budget / size {
		all = append(all, fill(alloc(t, a, size), 7))
	}
	for i, b := range all {
		if i%every == 0 {
			kept = append(kept, b)
		} else {
			b.DropOwner()
		}
	}
	return kept
}

func TestABlockPinsOnlyItsPages(t *testing.T) {
	for _, size := range []int{page / 4, 25*page + 100} {
		a := openUncollected(t, 32*mib)
		kept := scatter(t, a, size, 32*page/size+8)
		fill(alloc(t, a, 32*mib-a.Stats().InUse), 9)
		checkCeiling(t, a)
		checkResidentIsHonest(t, a)
		if slices.ContainsFunc(kept, func(b *Block) bool { return b.Bytes()[0] != 7 }) {
			t.Errorf("a kept block of %d bytes lost its contents", size)
		}
	}
}

func TestPinnedPagesAreCharged(t *testing.T) {
	a := openUncollected(t, 8*mib)
	scatter(t, a, page/8, 8)
	if _, err := a.Alloc(4 * mib); err == nil || !strings.Contains(err.Error(), "scattered") {
		t.Errorf("with every page pinned: %v", err)
	}
	if got := a.Lendable(); got != 2*mib {
		t.Errorf("%d bytes to lend, want the allowance", got)
	}
	alloc(t, a, 2*mib)
	checkCeiling(t, a)
}

// Each goroutine stays within its share, so nothing may be refused.
func TestMixedSizesAreGrantedUnderTheCeiling(t *testing.T) {
	const budget = 32 * mib
	for _, callers := range []int{1, 4} {
		a := openUncollected(t, budget)
		var wg sync.WaitGroup
		for id := range callers {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(2, uint64(id)))
				var live []*Block
				room := budget / callers
				for range 3000 / callers {
					size := 1 + random.IntN(budget/callers>>random.IntN(14))
					for size > room || len(live) > 100/callers {
						i := random.IntN(len(live))
						if data := live[i].Bytes(); data[0] != byte(len(data)) || data[len(data)-1] != byte(len(data)) {
							t.Error("a live block lost its contents")
						}
						room += len(live[i].Bytes())
						live[i].DropOwner()
						live = slices.Delete(live, i, i+1)
					}
					b, err := a.Alloc(size)
					if err != nil {
						t.Error(err)
						return
					}
					if b.Offset() > 8*budget { // Blocks that drift leave no large gap in the end.
						t.Errorf("a block at %d MiB", b.Offset()/mib)
					}
					b.Bytes()[0], b.Bytes()[size-1] = byte(size), byte(size)
					live, room = append(live, b), room-size
					a.Lend(random.IntN(mib), func() {})
					checkCeiling(t, a)
				}
			})
		}
		wg.Wait()
		checkResidentIsHonest(t, a)
	}
}

func TestBrokenChunksGoBackWhenIdle(t *testing.T) {
	a := openUncollected(t, 32*mib)
	kept := scatter(t, a, 25*page, 10)
	for _, b := range append(kept, alloc(t, a, 28*mib)) {
		b.DropOwner()
	}
	a.sweep()
	a.sweep()
	if checkResidentIsHonest(t, a); a.Stats().Resident != 0 {
		t.Errorf("%+v", a.Stats())
	}
}

func TestMemoryThatTheSystemWillNotTakeStaysResident(t *testing.T) {
	a := openUncollected(t, 32*mib)
	a.residency.discard = func(int, int) error { return errors.ErrUnsupported }
	gap := fill(alloc(t, a, 20*mib), 1)
	alloc(t, a, 1)
	gap.DropOwner()
	a.sweep()
	a.sweep()
	if got := a.Stats().Resident; got != 22*mib || a.sweeper.timer != nil {
		t.Errorf("%d bytes resident, and the timer is %v", got, a.sweeper.timer)
	}
	fill(alloc(t, a, 30*mib), 1).DropOwner()
	checkResidentIsHonest(t, a)

	a.residency.discard = a.region.Discard
	a.sweep()
	a.sweep()
	if got := a.Stats().Resident; got != chunk {
		t.Errorf("%d bytes resident once the system takes memory again", got)
	}
}

func TestGrowthStopsWithItsContext(t *testing.T) {
	a := open(t, 1024*mib)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := a.AllocContext(ctx, 1000*mib); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if got, want := a.Stats(), (Stats{Resident: prepareStep, Budget: 1024 * mib}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	checkResidentIsHonest(t, a)
}

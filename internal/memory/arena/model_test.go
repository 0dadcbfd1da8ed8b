package arena

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type modelBlock struct {
	*Block
	owners, holds int
	mark          byte
}

func (m *modelBlock) live() bool { return m.owners+m.holds > 0 }

func TestAgainstModel(t *testing.T) {
	const budget = 24 * mib
	sizes := rapid.OneOf(rapid.IntRange(0, 300), rapid.IntRange(0, 5*mib), rapid.SampledFrom([]int{chunk, 2 * chunk, 9 * mib}))
	rapid.Check(t, func(t *rapid.T) {
		a, err := New(budget)
		if err != nil {
			t.Fatal(err)
		}
		var blocks []*modelBlock
		defer func() {
			for _, m := range blocks {
				for range m.holds {
					m.Unhold()
				}
			}
			a.Close()
		}()
		inUse, peak := 0, 0
		onBlock := func(action func(*rapid.T, *modelBlock)) func(*rapid.T) {
			return func(t *rapid.T) {
				if len(blocks) == 0 {
					t.Skip()
				}
				m := blocks[rapid.IntRange(0, len(blocks)-1).Draw(t, "block")]
				wasLive := m.live()
				if action(t, m); wasLive && !m.live() {
					inUse -= len(m.Bytes())
				}
			}
		}
		count := func(t *rapid.T, m *modelBlock, ok bool, n *int) {
			if ok != m.live() {
				t.Fatalf("got %t with %d owners and %d holds", ok, m.owners, m.holds)
			}
			if ok {
				*n++
			}
		}
		allocate := func(t *rapid.T) {
			size := sizes.Draw(t, "size")
			b, err := a.Alloc(size)
			if inUse+size > budget {
				if _, ok := errors.AsType[*BudgetError](err); !ok {
					t.Fatalf("over the budget: %v", err)
				}
				return
			}
			if err != nil || len(b.Bytes()) != size || cap(b.Bytes()) != size || b.Offset()%Alignment != 0 {
				t.Fatalf("Alloc(%d) failed or is misshapen: %v", size, err)
			}
			m := &modelBlock{Block: b, owners: 1, mark: byte(len(blocks) + 1)}
			for _, i := range probes(size) {
				a.Region().Bytes()[b.Offset()+i] = m.mark
			}
			blocks, inUse = append(blocks, m), inUse+size
			peak = max(peak, inUse)
		}
		drop := onBlock(func(_ *rapid.T, m *modelBlock) { m.DropOwner(); m.owners = max(m.owners-1, 0) })
		t.Repeat(map[string]func(*rapid.T){
			"alloc": allocate, "alloc again": allocate, "drop": drop, "drop again": drop,
			"own":  onBlock(func(t *rapid.T, m *modelBlock) { count(t, m, m.AddOwner(), &m.owners) }),
			"hold": onBlock(func(t *rapid.T, m *modelBlock) { count(t, m, m.Hold(), &m.holds) }),
			"unhold": onBlock(func(_ *rapid.T, m *modelBlock) {
				if m.holds > 0 {
					m.Unhold()
					m.holds--
				}
			}),
			"sweep": func(*rapid.T) { a.sweep() },
			"": func(t *rapid.T) {
				a.mu.Lock()
				defer a.mu.Unlock()
				resident := len(a.Region().Bytes()) - checkSpace(t, &a.space, len(a.Region().Bytes()))
				if want := (Stats{inUse, resident, peak, budget}); a.stats != want || resident > budget/4*5 {
					t.Fatalf("stats %+v, want %+v", a.stats, want)
				}
				for _, m := range blocks {
					if m.live() && slices.ContainsFunc(probes(len(m.Bytes())), func(i int) bool { return m.Bytes()[i] != m.mark }) {
						t.Fatalf("block %d was overwritten", m.mark)
					}
				}
			},
		})
	})
}

// probes returns the places at which a block's contents are checked.
func probes(size int) []int {
	if size == 0 {
		return nil
	}
	return []int{0, size / 2, size - 1}
}

// The space alone is cheap enough to fill, which the arena's slack prevents.
func TestSpaceFindsEveryGap(t *testing.T) {
	const total = 16 * chunk
	rapid.Check(t, func(t *rapid.T) {
		var sp space
		sp.init(total)
		var live []*span
		for range 200 {
			unit := rapid.SampledFrom([]int{page, chunk}).Draw(t, "unit")
			if len(live) > 0 && rapid.Bool().Draw(t, "free") {
				i := rapid.IntRange(0, len(live)-1).Draw(t, "span")
				sp.free(live[i])
				live = slices.Delete(live, i, i+1)
				if whole := sp.lastFreedIn.whole(unit); whole.size > 0 && rapid.Bool().Draw(t, "cool") {
					sp.release(sp.carve(sp.lastFreedIn, extent{whole.end() - unit, unit}), cold)
				}
				continue
			}
			size := spanSize(rapid.IntRange(0, 40).Draw(t, "size") * 300_000)
			gap, coldBytes := largestGap(live, total), checkSpace(t, &sp, total)
			s := sp.takeAnyWarm(size)
			if s == nil {
				var fresh []extent
				if s, fresh = sp.takeCold(size, unit); s != nil {
					if sp.undoTakeCold(s, fresh); checkSpace(t, &sp, total) != coldBytes {
						t.Fatal("undoTakeCold changed what is cold")
					}
					s, _ = sp.takeCold(size, unit)
					sp.shrink(s, size)
				}
			}
			if (s != nil) != (size <= gap) || s != nil && s.size != size {
				t.Fatalf("asked for %d with a gap of %d: got %+v", size, gap, s)
			}
			if s != nil {
				live = append(live, s)
			}
		}
	})
}

func largestGap(live []*span, total int) (gap int) {
	start := 0
	for _, s := range slices.SortedFunc(slices.Values(live), func(a, b *span) int { return a.offset - b.offset }) {
		gap, start = max(gap, s.offset-start), s.end()
	}
	return max(gap, total-start)
}

// checkSpace checks that the spans tile the region, are merged and are listed.
// It returns the number of cold bytes.
func checkSpace(t *rapid.T, sp *space, total int) (coldBytes int) {
	listed := map[*span]bool{}
	for state, lists := range map[spanState]*freeLists{warm: &sp.warm, cold: &sp.cold} {
		for i, s := range lists.first {
			if (s != nil) != (lists.nonEmpty[i/64]>>(i%64)&1 == 1) {
				t.Fatalf("list %d disagrees with its bit", i)
			}
			for ; s != nil; s = s.next {
				listed[s] = s.state == state
			}
		}
	}
	end, freePages := 0, 0
	for s := sp.head.right; s != nil; s = s.right {
		free := s.state != taken
		if s.offset != end || s.size <= 0 || s.left.right != s || listed[s] != free || free && s.left.state == s.state {
			t.Fatalf("bad span %+v after %+v", s, s.left)
		}
		if s.state == cold {
			if coldBytes += s.size; s.whole(page) != s.extent {
				t.Fatalf("cold span %+v is not whole pages", s)
			}
		}
		if s.state == warm {
			freePages += s.whole(page).size
		}
		end = s.end()
	}
	if end != total || freePages != sp.freePages {
		t.Fatalf("spans end at %d of %d, with %d bytes of free pages counted as %d", end, total, freePages, sp.freePages)
	}
	return coldBytes
}

func TestLargestRegionHasAClass(t *testing.T) {
	if class := sizeClass(maxRegion); class >= classes {
		t.Errorf("class %d of %d", class, classes)
	}
}

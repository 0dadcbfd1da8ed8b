package arena

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
)

const mib = 1 << 20

func open(t testing.TB, budget int) *Arena {
	t.Helper()
	a, err := New(budget)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	return a
}

func alloc(t testing.TB, a *Arena, size int) *Block {
	t.Helper()
	b, err := a.Alloc(size)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func unmapped(t testing.TB, a *Arena) bool {
	t.Helper()
	if a.Region().File() == nil {
		t.Skip("private memory does not show whether it is mapped")
	}
	_, err := a.Region().File().Stat()
	return err != nil
}

func TestBadSizes(t *testing.T) {
	if _, err := New(-1); err == nil {
		t.Error("New(-1) succeeded")
	}
	if _, err := open(t, mib).Alloc(-1); err == nil {
		t.Error("Alloc(-1) succeeded")
	}
}

func TestBudgetIsExact(t *testing.T) {
	a := open(t, 1000)
	alloc(t, a, 999)
	alloc(t, a, 1)
	alloc(t, a, 0)
	for size, text := range map[int]string{1: "1000 bytes of the budget", math.MaxInt: "8 EiB is more than the whole budget"} {
		_, err := a.Alloc(size)
		got, ok := errors.AsType[*BudgetError](err)
		if !ok || *got != (BudgetError{Size: size, InUse: 1000, Budget: 1000}) || !strings.Contains(err.Error(), text) {
			t.Errorf("Alloc(%d): %v", size, err)
		}
	}
}

func TestBlockFillsACacheLine(t *testing.T) {
	if size := unsafe.Sizeof(Block{}); size != 64 && math.MaxInt == math.MaxInt64 {
		t.Errorf("a Block has %d bytes", size)
	}
}

func TestLastFreedIsReusedFirst(t *testing.T) {
	for _, size := range []int{100, 3 * mib} {
		a := open(t, 64*mib)
		first, second := alloc(t, a, size), alloc(t, a, size)
		first.DropOwner()
		second.DropOwner()
		for _, want := range []*Block{second, first} {
			if got := alloc(t, a, size); got.Offset() != want.Offset() {
				t.Errorf("%d bytes at %d, want %d", size, got.Offset(), want.Offset())
			}
		}
		if first.Hold() || first.AddOwner() {
			t.Error("a stale block came back to life")
		}
	}
}

func TestCloseWaitsForHolds(t *testing.T) {
	a := open(t, mib)
	held, idle, empty := alloc(t, a, 8), alloc(t, a, 8), alloc(t, a, 0)
	held.AddOwner()
	held.Hold()
	if err := errors.Join(a.Close(), a.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := a.Alloc(8); !errors.Is(err, ErrClosed) {
		t.Errorf("Alloc after Close: %v", err)
	}
	if idle.Hold() || empty.Hold() || held.AddOwner() {
		t.Error("a block took a new user after Close")
	}
	held.DropOwner()
	if unmapped(t, a) {
		t.Fatal("unmapped under a hold")
	}
	held.Bytes()[7] = 1
	held.Unhold()
	if !unmapped(t, a) {
		t.Error("still mapped after the last hold")
	}
}

func TestIdleMemoryGoesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, 64*mib)
		expect := func(resident int, timer bool) {
			t.Helper()
			synctest.Wait()
			a.mu.Lock()
			defer a.mu.Unlock()
			if running := a.sweeper.timer != nil; a.stats.Resident != resident || running != timer {
				t.Fatalf("resident %d, timer %t; want %d, %t", a.stats.Resident, running, resident, timer)
			}
		}
		big := alloc(t, a, 10*chunk)
		expect(10*chunk, false)
		big.DropOwner()
		time.Sleep(sweepPeriod)
		expect(10*chunk, true)
		for range 20 { // Small blocks keep only their own chunk warm.
			alloc(t, a, 100).DropOwner()
			time.Sleep(sweepPeriod / 10)
		}
		expect(chunk, true)
		time.Sleep(2 * sweepPeriod)
		expect(0, false)
		alloc(t, a, 10*chunk).Bytes()[10*chunk-1] = 1
		expect(10*chunk, false)
	})
}

func TestGapsDoNotStayResidentPastTheBudget(t *testing.T) {
	a := open(t, 32*mib)
	gap := alloc(t, a, 20*mib)
	alloc(t, a, 1)
	gap.DropOwner()
	alloc(t, a, 30*mib)
	if got := a.Stats().Resident; got > 40*mib {
		t.Errorf("%d bytes resident", got)
	}
}

// Goroutines publish blocks, hold each other's, and check that no held block
// changes, while others sweep and finally close the arena.
func TestConcurrentUse(t *testing.T) {
	a := open(t, 256*mib)
	var slots [8]atomic.Pointer[Block]
	var steps atomic.Int64
	var wg sync.WaitGroup
	for id := range 8 {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(id)))
			for {
				size := 1 + random.IntN(1<<random.IntN(23))
				b, err := a.Alloc(size)
				if err != nil {
					if !errors.Is(err, ErrClosed) {
						t.Error(err)
					}
					return
				}
				if b.Hold() {
					b.Bytes()[0], b.Bytes()[size-1] = byte(size), byte(size)
					if old := slots[random.IntN(len(slots))].Swap(b); old != nil {
						old.DropOwner()
					}
					b.Unhold()
				}
				if b = slots[random.IntN(len(slots))].Load(); b != nil && b.Hold() {
					if b.AddOwner() {
						b.DropOwner()
					}
					if data := b.Bytes(); data[0] != byte(len(data)) || data[len(data)-1] != byte(len(data)) {
						t.Error("a held block was overwritten")
					}
					b.Unhold()
				}
				if step := steps.Add(1); step == 40000 {
					a.Close()
				} else if step%500 == 0 {
					a.sweep()
				}
			}
		})
	}
	wg.Wait()
	if stats := a.Stats(); stats.InUse != 0 || !unmapped(t, a) {
		t.Errorf("after Close: %+v, unmapped %t", stats, unmapped(t, a))
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		a, err := New(0)
		if err != nil {
			b.Fatal(err)
		}
		a.Close()
	}
}

func BenchmarkAllocFree(b *testing.B) {
	for _, size := range []int{64, 4 * mib} {
		b.Run(formatSize(size), func(b *testing.B) {
			a := open(b, 0)
			for b.Loop() {
				block, err := a.Alloc(size)
				if err != nil {
					b.Fatal(err)
				}
				block.DropOwner()
			}
		})
	}
}

func BenchmarkHold(b *testing.B) {
	block := alloc(b, open(b, mib), 64)
	for range b.N { // b.Loop would prevent inlining.
		if block.Hold() {
			block.Unhold()
		}
	}
}

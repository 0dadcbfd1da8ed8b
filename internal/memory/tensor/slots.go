package tensor

import (
	"sync/atomic"
	"time"
)

// SlotCount is enough slots for callers on different cores to keep apart.
const SlotCount = 64

// A Slot protects the memory of a brief call that runs in the host, for which
// holding each tensor would cost more than the kernel. The call enters the slot,
// has its tensors Join, and only then checks that they are alive. Whoever ends a
// tensor's life lets the calls that were in slots at that moment finish first.
type Slot struct {
	turns atomic.Uint64 // odd while occupied
	_     [56]byte
}

type slots [SlotCount]Slot

// Slot returns the i-th slot.
func (h *Heap) Slot(i int) *Slot { return &h.slots[i] }

// Enter reports false if the slot is occupied.
func (s *Slot) Enter() bool {
	turns := s.turns.Load()
	return turns&1 == 0 && s.turns.CompareAndSwap(turns, turns+1)
}

// Leave ends a successful Enter.
func (s *Slot) Leave() { s.turns.Add(1) }

// Join tells Release to mind the slots.
func (t *Tensor) Join() {
	if t != nil && t.store != nil && !t.store.inSlots.Load() {
		t.store.inSlots.Store(true)
	}
}

// afterCalls runs free once the calls now in slots have left: at once if there
// are none, and otherwise in the background.
func (s *slots) afterCalls(free func()) {
	for i := range s {
		if s[i].turns.Load()&1 != 0 {
			go func() {
				s.awaitCalls()
				free()
			}()
			return
		}
	}
	free()
}

func (s *slots) awaitCalls() {
	for i := range s {
		for turns := s[i].turns.Load(); turns&1 != 0 && s[i].turns.Load() == turns; {
			time.Sleep(50 * time.Microsecond)
		}
	}
}

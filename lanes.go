package opkit

import (
	"sync/atomic"
	"time"
)

// lanes protect the memory of small calls that run in the host, for which
// holding each tensor would cost more than the kernel. Such a call occupies a
// lane, and only then checks that its tensors are alive. Whoever ends a tensor's
// life lets the calls that were in a lane at that moment finish first.
type lanes [shardCount]lane

type lane struct {
	turns atomic.Uint64 // odd while occupied
	_     [56]byte
}

func (l *lane) enter() bool {
	turns := l.turns.Load()
	return turns&1 == 0 && l.turns.CompareAndSwap(turns, turns+1)
}

func (l *lane) leave() { l.turns.Add(1) }

// afterCalls runs free once the calls now in a lane have left: at once if there
// are none, and otherwise in the background.
func (l *lanes) afterCalls(free func()) {
	for i := range l {
		if turns := l[i].turns.Load(); turns&1 != 0 {
			go func() {
				l.awaitCalls()
				free()
			}()
			return
		}
	}
	free()
}

func (l *lanes) awaitCalls() {
	for i := range l {
		for turns := l[i].turns.Load(); turns&1 != 0 && l[i].turns.Load() == turns; {
			time.Sleep(50 * time.Microsecond)
		}
	}
}

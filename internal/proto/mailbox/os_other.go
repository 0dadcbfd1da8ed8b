//go:build !linux

package mailbox

import (
	"sync/atomic"
	"time"
)

// Supported says whether this system has mailboxes. Without futexes one would
// have to poll, as below, so none is offered.
const Supported = false

func futexWait(*atomic.Uint32, uint32, time.Duration) { time.Sleep(time.Millisecond) }

func futexWaitUnseen(*atomic.Uint32, uint32, time.Duration) { time.Sleep(time.Millisecond) }

func futexWake(*atomic.Uint32) {}

func currentCore() int32 { return 0 }

func allowedCores() []int32 { return nil }

func pin(...int32) bool { return false }

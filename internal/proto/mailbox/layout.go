// Package mailbox carries short messages between a host and a plugin through
// shared memory, and answers a small one in a fraction of a microsecond.
//
// A caller puts its request in a slot and sets the slot's bit in a word that
// idle workers spin on. They watch the first slot itself, so that a lone caller's
// request and its answer move only one cache line. The plugin has a worker for each thread of its budget,
// pinned to a core if the budget covers them all, so a waiting caller always
// stands in some worker's way: it spins for a short call, and for a long one
// gives its core to that worker.
//
// The host uses nothing in the mailbox as an index or a size without checking it.
package mailbox

import (
	"fmt"
	"sync/atomic"
	"unsafe"
)

// Version covers this file and the compact encoding of requests. A host and a
// plugin with different versions do without the mailbox.
const Version = 2

// Revision counts the additions to Version. A host uses only those that the plugin says it reads.
const Revision = 2

const (
	// Size is the size of the file. Only the pages that are used take memory.
	Size = int(unsafe.Sizeof(layout{}))
	// MaxMessage is the size of the largest request or reply.
	MaxMessage = 256 << 10

	slotCount  = 64
	maxWorkers = 1024
)

// A line is as long as a cache line on any CPU, or a pair that is fetched together.
const line = 128

type layout struct {
	pending atomic.Uint64 // slots after the first that may hold a request; only a hint, see slot.claimed
	_       [line - 8]byte

	overdue atomic.Uint64 // slots that no worker has come for
	bell    atomic.Uint32 // a futex, changed after overdue
	_       [line - 12]byte

	host atomic.Uint32 // a hostHint
	_    [line - 4]byte

	workers [maxWorkers]workerState
	slots   [slotCount]slot
}

type workerState struct {
	asleep atomic.Uint32 // a futex; whoever changes it from 1 to 0 wakes the worker
	core   atomic.Int32  // where it is pinned, or anyCore
}

const anyCore = -1

// A hostHint says on which core the host last waited, and how it gives that core up.
type hostHint uint32

func hintOf(core int32, yields bool) hostHint {
	if yields {
		return hostHint(core+1)<<1 | 1
	}
	return hostHint(core+1) << 1
}

func (h hostHint) core() int32  { return int32(h>>1) - 1 }
func (h hostHint) yields() bool { return h&1 != 0 }

type slot struct {
	// claimed is the ticket of the last request taken. Advancing it is what
	// takes one, whether to run it or to withdraw it.
	claimed  atomic.Uint32
	busyTime atomic.Int64 // nanoseconds spent on the last timed request
	_        [line - 16]byte

	cancelled atomic.Uint32 // 1 if the request should end early; every helper reads it
	_         [line - 4]byte

	// A small request shares its cache line with the state.
	state   atomic.Uint32 // a futex: a ticket plus a phase
	size    uint32        // of the message, plus isTimed
	message [MaxMessage]byte
	_       [line - 8]byte
}

// The phases of a slot. Tickets count up in steps that leave room for them.
const (
	posted = iota + 1
	awaited
	answered
	ticketStep
	phaseMask = ticketStep - 1
)

const isTimed = 1 << 31

func overlay(memory []byte) (*layout, error) {
	if len(memory) < Size {
		return nil, fmt.Errorf("the mailbox has %d bytes; want %d", len(memory), Size)
	}
	return (*layout)(unsafe.Pointer(&memory[0])), nil
}

// waiting returns a bit for each slot that may hold a request.
func (l *layout) waiting() uint64 {
	if _, ok := l.slots[0].request(); ok {
		return l.pending.Load() | 1
	}
	return l.pending.Load()
}

// request returns the ticket of a request that nobody has taken, if there is one.
func (s *slot) request() (ticket uint32, ok bool) {
	state := s.state.Load()
	ticket = state &^ phaseMask
	return ticket, (state == ticket+posted || state == ticket+awaited) && s.claimed.Load() == ticket-ticketStep
}

// rouse wakes the worker if it is asleep, and reports whether it was.
func (w *workerState) rouse() bool {
	if w.asleep.Load() != 1 || !w.asleep.CompareAndSwap(1, 0) {
		return false
	}
	futexWake(&w.asleep)
	return true
}

// rouseOne wakes a worker, one on the given core only if onCore says so, and
// reports whether it found one.
func rouseOne(workers []workerState, core int32, onCore bool) bool {
	for i := range workers {
		if w := &workers[i]; (w.core.Load() == core) == onCore && w.rouse() {
			return true
		}
	}
	return false
}

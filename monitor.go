package opkit

import (
	"context"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/exec/run"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/registry"
)

// EventKind says what happened to a plugin.
type EventKind string

// The kinds of Event, spelled "loaded", "replaced" and so on.
const (
	EventLoaded      = EventKind(supervise.EventLoaded)
	EventTrial       = EventKind(supervise.EventTrial)    // a trial has begun; loaded, replaced or refused ends it
	EventReplaced    = EventKind(supervise.EventReplaced) // a new version has taken over
	EventRefused     = EventKind(supervise.EventRefused)
	EventUnloaded    = EventKind(supervise.EventUnloaded)
	EventCrashed     = EventKind(supervise.EventCrashed) // or frozen
	EventRestarted   = EventKind(supervise.EventRestarted)
	EventQuarantined = EventKind(supervise.EventQuarantined)
)

// Event is a change to a plugin, already in force. Its text is safe to print.
type Event struct {
	Time    time.Time `json:"time"`
	Kind    EventKind `json:"kind"`
	Backend string    `json:"backend"`
	Path    string    `json:"path"`
	Pid     int       `json:"pid,omitempty"`
	// Reason has, for a crash, the exit status and then lines of the plugin's last output.
	Reason string `json:"reason,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	// Missed counts the events just before this one that the subscriber had no room for.
	Missed int `json:"missed,omitempty"`

	// These name the version that it is about and, for EventReplaced, the one before. A file that was refused before
	// it could describe itself has none.
	Version         string `json:"version,omitempty"`
	SHA256          string `json:"sha256,omitempty"`
	PreviousVersion string `json:"previous_version,omitempty"`
	PreviousSHA256  string `json:"previous_sha256,omitempty"`
}

// eventBuffer is how far a subscriber can fall behind.
const eventBuffer = 256

// Events delivers, in order, what happens to plugins from now on; Backends tells what Open found. The channel is
// closed when ctx ends or the Runtime is closed. A slow reader holds nothing up: it misses events.
func (rt *Runtime) Events(ctx context.Context) <-chan Event {
	events := make(chan Event, eventBuffer)
	if ctx == nil || !rt.opened() {
		close(events)
		return events
	}
	rt.host.Backends.Events.Subscribe(ctx, func(e supervise.Event, missed int) bool {
		select {
		case events <- Event{time.Now(), EventKind(e.Kind), e.Name, e.Path, e.Pid, e.Reason, e.Remedy, missed, e.Version, e.Sum, e.Previous.Version, e.Previous.Sum}:
			return true
		default:
			return false
		}
	}, func() { close(events) })
	return events
}

// CallInfo describes one run of a kernel, for WithCallHook. A call that is
// repeated on another backend is reported twice.
type CallInfo struct {
	Op, Backend string
	DType       attr.DataType
	Duration    time.Duration
	Fallback    bool  // as counted in CallStats
	Err         error // the kernel's own, or that its backend was lost
	// FallbackReason is empty unless Fallback is set.
	FallbackReason registry.FallbackReason
}

// WatchCalls is WithCallHook for a Runtime that is open: hook hears of the calls that begin between now and the end
// of ctx. There may be several hooks. Calls are timed only while there is one.
func (rt *Runtime) WatchCalls(ctx context.Context, hook func(CallInfo)) {
	if ctx != nil && hook != nil && rt.opened() {
		context.AfterFunc(ctx, rt.host.Hooks.Add(func(call run.CallInfo) { hook(CallInfo(call)) }))
	}
}

// Accelerated reports whether a vector backend is serving: whether one above generic wins a large float32 matmul.
func (rt *Runtime) Accelerated() bool {
	_, err := rt.table()
	return err == nil && !rt.host.Heap.Closed() && rt.host.Backends.Accelerated()
}

// Stats is a snapshot of a Runtime's counters.
type Stats struct {
	Calls  []CallStats `json:"calls"` // by backend, then op
	Memory MemoryStats `json:"memory"`
	// These count over all plugins, those since removed included. Backends has each one's share.
	Crashes  int `json:"crashes"`
	Restarts int `json:"restarts"`
	Reloads  int `json:"reloads"`
}

// CallStats counts the runs of one op on one backend, over all its versions.
type CallStats struct {
	Backend string `json:"backend"`
	// Op is "Program" for a batch of a Program's steps that was cancelled or lost, or that failed
	// while it was compiled or run as a whole, at a step that is not known.
	Op    string `json:"op"`
	Calls uint64 `json:"calls"`
	// Errors counts the runs that failed, whether or not they were then repeated.
	Errors uint64 `json:"errors"`
	// Fallbacks counts the runs that a better backend could not take, for a
	// reason other than their size.
	Fallbacks uint64 `json:"fallbacks"`
}

// MemoryStats describes tensor memory, in bytes.
type MemoryStats struct {
	InUse    int `json:"in_use"`
	Resident int `json:"resident"` // in use, or free and kept warm
	Peak     int `json:"peak"`     // of InUse
	Budget   int `json:"budget"`
	// Cached is what packed weights and cached plans take of the budget. They give way when a tensor needs it.
	Cached int `json:"cached"`
}

// Stats returns the counters of every op and backend that has had a call.
func (rt *Runtime) Stats() Stats {
	if !rt.opened() {
		return Stats{}
	}
	set, memory := rt.host.Backends, rt.host.Heap.Arena.Stats()
	stats := Stats{
		Calls:  convert(set.Counters.Read(), func(c backend.Count) CallStats { return CallStats(c) }),
		Memory: MemoryStats{memory.InUse, memory.Resident, memory.Peak, memory.Budget, rt.host.Heap.Arena.Cached()},
	}
	if set.Supervisor != nil { // nil while a Service starts
		total := set.Supervisor.Totals()
		stats.Crashes, stats.Restarts, stats.Reloads = total.Crashes, total.Restarts, total.Reloads
	}
	return stats
}

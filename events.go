package opkit

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/internal/plugin/supervise"
)

// EventKind says what happened to a plugin.
type EventKind string

// The kinds of Event, spelled "loaded", "replaced" and so on.
const (
	EventLoaded      = EventKind(supervise.EventLoaded)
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
}

// eventBuffer is how far a subscriber can fall behind.
const eventBuffer = 256

// Events delivers, in order, what happens to plugins from now on; Backends tells what Open found. The channel is
// closed when ctx ends or the Runtime is closed. A slow reader holds nothing up: it misses events.
func (rt *Runtime) Events(ctx context.Context) <-chan Event {
	s := &subscriber{events: make(chan Event, eventBuffer)}
	if ctx == nil || !rt.opened() {
		close(s.events)
		return s.events
	}
	feed := &rt.backends.events
	feed.mu.Lock()
	defer feed.mu.Unlock()
	if feed.closed {
		close(s.events)
		return s.events
	}
	if feed.subscribers == nil {
		feed.subscribers = map[*subscriber]bool{}
	}
	feed.subscribers[s] = true
	s.detach = context.AfterFunc(ctx, func() {
		feed.mu.Lock()
		defer feed.mu.Unlock()
		feed.drop(s)
	})
	return s.events
}

func (rt *Runtime) notify(e supervise.Event) {
	level, fields := hclog.Info, []any{"backend", e.Name, "path", e.Path, "pid", e.Pid}
	if e.Reason != "" {
		fields = append(fields, "reason", e.Reason)
	}
	if e.Kind == supervise.EventRefused || e.Kind == supervise.EventCrashed || e.Kind == supervise.EventQuarantined {
		level = hclog.Warn
	}
	rt.log.Log(level, "backend "+string(e.Kind), fields...)
	rt.backends.events.send(Event{
		Time: time.Now(), Kind: EventKind(e.Kind), Backend: e.Name, Path: e.Path, Pid: e.Pid, Reason: e.Reason, Remedy: e.Remedy,
	})
}

type eventFeed struct {
	mu          sync.Mutex
	subscribers map[*subscriber]bool
	closed      bool
}

type subscriber struct {
	events chan Event
	missed int
	detach func() bool // from its context
}

func (f *eventFeed) send(event Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for s := range f.subscribers {
		event.Missed = s.missed
		select {
		case s.events <- event:
			s.missed = 0
		default:
			s.missed++
		}
	}
}

func (f *eventFeed) drop(s *subscriber) {
	if f.subscribers[s] {
		delete(f.subscribers, s)
		s.detach()
		close(s.events)
	}
}

func (f *eventFeed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for s := range f.subscribers {
		f.drop(s)
	}
}

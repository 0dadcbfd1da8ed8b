package backend

import (
	"context"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/internal/plugin/supervise"
)

// Feed tells subscribers what happens to plugins.
type Feed struct {
	mu          sync.Mutex
	subscribers map[*subscriber]bool
	closed      bool
}

type subscriber struct {
	offer  func(e supervise.Event, missed int) bool
	end    func()
	missed int
	detach func() bool // from its context
}

// Subscribe has offer called for each event, and then end, when ctx ends or the Set is closed. Offer must not wait:
// it reports whether it had room, and is told how many events just before it had none.
func (f *Feed) Subscribe(ctx context.Context, offer func(e supervise.Event, missed int) bool, end func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		end()
		return
	}
	if f.subscribers == nil {
		f.subscribers = map[*subscriber]bool{}
	}
	s := &subscriber{offer: offer, end: end}
	f.subscribers[s] = true
	s.detach = context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.drop(s)
	})
}

func (s *Set) notify(e supervise.Event) {
	level, fields := hclog.Info, []any{"backend", e.Name, "path", e.Path, "pid", e.Pid}
	if e.Sum != "" {
		fields = append(fields, "version", e.Version, "sha256", e.Sum)
	}
	if e.Previous.Sum != "" {
		fields = append(fields, "previous_version", e.Previous.Version, "previous_sha256", e.Previous.Sum)
	}
	if e.Remedy != "" {
		fields = append(fields, "remedy", e.Remedy)
	}
	if e.Reason != "" {
		fields = append(fields, "reason", e.Reason)
	}
	if e.Kind == supervise.EventRefused || e.Kind == supervise.EventCrashed || e.Kind == supervise.EventQuarantined {
		level = hclog.Warn
	}
	s.config.Log.Log(level, "backend "+string(e.Kind), fields...)
	s.warnIfSlow()
	s.Events.send(e)
}

func (f *Feed) send(e supervise.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for s := range f.subscribers {
		if s.offer(e, s.missed) {
			s.missed = 0
		} else {
			s.missed++
		}
	}
}

func (f *Feed) drop(s *subscriber) {
	if f.subscribers[s] {
		delete(f.subscribers, s)
		s.detach()
		s.end()
	}
}

func (f *Feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for s := range f.subscribers {
		f.drop(s)
	}
}

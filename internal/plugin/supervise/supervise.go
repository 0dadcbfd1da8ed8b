// Package supervise keeps a host's plugin backends running: it loads and replaces them, watches their health, and
// restarts them.
//
// A file holds at most one version of a backend, a name is served by at most one version, and a version has at most
// one Instance, which is a process. One mutex guards all of that and is never held while a plugin is waited for.
// Calls take no lock.
package supervise

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/trial"
	"github.com/opkit/opkit/kernelapi"
)

// ErrClosed is the error of any request after Close.
var ErrClosed = errors.New("the runtime is closed")

// Settings are what a host's author can choose.
type Settings struct {
	Folders      []string
	Policy       discover.Policy
	Launcher     []string
	Env          []string
	Transport    string // the name of a level, or "" for the best
	NoWatch      bool
	NoCheck      bool
	TrialCalls   int           // how many real calls a new version must get right; 0 for no trials
	StartTimeout time.Duration // also bounds the description, and each case of the quick check
	FreezeAfter  time.Duration
	Grace        time.Duration // how long a backend may keep a call that its caller has given up
}

// Host is what the plugins work with.
type Host struct {
	Arena     *arena.Arena
	Features  cpu.Features
	Threads   int
	Log       hclog.Logger
	OpOwners  map[string]string  // of the ops that exist without any plugin, and that none may define
	Linked    []string           // names that no plugin may take
	Reference []kernelapi.Kernel // what the quick check compares with
	Precision attr.DataType      // the least that is allowed
	Trials    *trial.Group

	// Publish gets the backends after every change, and Notify the events. Both are called in order, under the
	// Supervisor's lock.
	Publish func([]Status)
	Notify  func(Event)
	// Starting counts the plugins that are being loaded or restarted.
	Starting *atomic.Int32
}

// Supervisor owns a host's plugins. It is safe for concurrent use.
type Supervisor struct {
	Settings
	host   Host
	finder *discover.Finder

	life  context.Context // ends at Close
	close context.CancelFunc
	tasks sync.WaitGroup

	totals atomic.Pointer[Counts] // read without the lock, which a log handler may be under

	mu       sync.Mutex
	files    map[string]*file    // by path
	versions map[string]*version // by name
	counts   map[string]Counts   // by name, over all versions
	failed   map[string]bool     // the sums that have failed a trial
	requests int                 // calls of Load and Attach so far
	opening  bool                // nobody can look yet, so Open publishes only once
	changed  chan struct{}       // closed and replaced at every change
}

// New returns a Supervisor with no plugins yet.
func New(settings Settings, host Host) *Supervisor {
	s := &Supervisor{
		Settings: settings, host: host, finder: discover.NewFinderTrusting(settings.Policy.Trusted),
		files: map[string]*file{}, versions: map[string]*version{}, counts: map[string]Counts{}, failed: map[string]bool{},
		changed: make(chan struct{}),
	}
	s.totals.Store(new(Counts))
	s.life, s.close = context.WithCancel(context.Background())
	return s
}

// Open starts the backends in the search folders, all at once, and then begins to watch. A file that
// is refused is no error.
func (s *Supervisor) Open(ctx context.Context) error {
	if !Enabled {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.publish()
		return ctx.Err()
	}
	s.tasks.Go(sweepSockets)
	s.tasks.Go(discover.Sweep)

	found := s.list()
	versions, failures := make([]*version, len(found)), make([]error, len(found))
	var starting sync.WaitGroup
	for i := range found {
		starting.Go(func() { versions[i], failures[i] = s.startVersion(ctx, found[i], unlessPassed) })
	}
	starting.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.opening = true
	for i := range found {
		f := s.fileAt(found[i].Path)
		f.seen, f.atOpen = found[i], found[i]
		if err := s.conclude(f, versions[i], failures[i]); isShortage(err) { // any other stays in the file's status
			s.refreshSoon(f)
		}
	}
	s.opening = false
	s.publish()
	if !s.NoWatch {
		s.tasks.Go(func() { discover.Watch(s.life, s.Folders, s.known, s.list, s.fileChanged) })
	}
	return ctx.Err()
}

// Close stops every plugin without waiting for its calls, and returns when they are all gone.
func (s *Supervisor) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.tasks.Wait()
}

// join makes a caller's request one of the tasks that Close ends and waits for.
func (s *Supervisor) join(ctx context.Context) (_ context.Context, leave func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil, nil, ErrClosed
	}
	s.tasks.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(s.life, func() { cancel(ErrClosed) })
	return ctx, func() { detach(); cancel(nil); s.tasks.Done() }, nil
}

// list looks at the search folders, in order, and at the files that were loaded from elsewhere.
func (s *Supervisor) list() (files []discover.File) {
	known := s.known()
	for _, folder := range s.Folders {
		found, err := s.finder.Scan(folder)
		files = append(files, found...)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.host.Log.Debug("cannot search a folder", "folder", folder, "error", err)
		}
	}
	// This also keeps a folder that cannot be listed just now from passing for an empty one.
	for _, old := range known {
		if !slices.ContainsFunc(files, func(f discover.File) bool { return f.Path == old.Path }) {
			if now, err := s.look(old.Path); err == nil {
				files = append(files, now)
			}
		}
	}
	return files
}

// known returns each file as it was last seen.
func (s *Supervisor) known() (files []discover.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		if f.seen.Path != "" {
			files = append(files, f.seen)
		}
	}
	return files
}

// AwaitRestart waits while a backend that has the op is being restarted, or until ctx ends. It does not wait for one
// that the host has been unable to start for longer than StartTimeout.
func (s *Supervisor) AwaitRestart(ctx context.Context, op string) error {
	for {
		s.mu.Lock()
		changed, restarting := s.changed, false
		for _, v := range s.versions {
			restarting = restarting || v.comingBack() && v.instance.has(op)
		}
		s.mu.Unlock()
		if !restarting {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.life.Done():
			return ErrClosed
		}
	}
}

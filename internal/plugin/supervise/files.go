package supervise

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/plugin/discover"
)

// file is a path where a backend is or may be, or the address of an attached one.
type file struct {
	path string
	turn chan struct{} // holds a token while the file is being loaded

	rank      int           // of two files with one name, the lower serves: its folder's index, or below 0 by request
	seen      discover.File // zero once it has gone, and for an address
	gone      bool
	interrupt context.CancelFunc // ends a load that nobody asked for

	name        string // as declared, or until then as the path suggests
	description *engine.Description
	version     *version // if it holds the name
	candidate   *version // if it is on trial

	// These need no trial.
	atOpen  discover.File
	cleared string // the sum that last served, or passed one

	// These tell how the latest load ended.
	judged   discover.File
	state    State
	trouble  error
	yieldsTo string // the backend that is in its way
}

func compareFiles(a, b *file) int {
	suggests := func(f *file) int {
		if (discover.File{Path: f.path}).Name() == f.name {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(suggests(a), suggests(b)), strings.Compare(a.path, b.path))
}

func (s *Supervisor) fileAt(path string) *file {
	if s.files[path] == nil {
		s.files[path] = &file{
			path: path, turn: make(chan struct{}, 1), rank: s.folderOf(path), interrupt: func() {},
			name: discover.File{Path: path}.Name(), state: Starting,
		}
	}
	return s.files[path]
}

// folderOf returns the index of the search folder that holds path, or -1.
func (s *Supervisor) folderOf(path string) int { return slices.Index(s.Folders, filepath.Dir(path)) }

// look returns a file as list would.
func (s *Supervisor) look(path string) (discover.File, error) {
	if s.folderOf(path) >= 0 {
		return s.finder.StatListed(path)
	}
	return s.finder.Stat(path)
}

// fileChanged is called by the watcher, with the zero File for one that has gone.
func (s *Supervisor) fileChanged(path string, now discover.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[path] == nil && s.folderOf(path) < 0 {
		return // unloaded meanwhile
	}
	if f := s.fileAt(path); !now.Same(f.seen) {
		f.seen, f.gone = now, now.Path == ""
		s.refreshSoon(f)
	}
}

// refreshSoon brings a file's backend into line with the file, in the background.
func (s *Supervisor) refreshSoon(f *file) {
	if s.life.Err() != nil {
		return
	}
	f.interrupt()
	ctx, cancel := context.WithCancel(s.life)
	f.interrupt = cancel
	gone := f.gone
	s.tasks.Go(func() {
		defer cancel()
		if gone {
			s.forget(ctx, f)
			return
		}
		for began := time.Now(); isShortage(s.load(ctx, f, s.fromDisk(f))); { // any other outcome is in its status
			if !sleep(ctx, shortagePause(began)) {
				return
			}
		}
	})
}

// forget drops a file that has gone. A file that it shadowed takes over first, so that the name is served throughout.
func (s *Supervisor) forget(ctx context.Context, f *file) {
	s.mu.Lock()
	var heirs []*file
	if f.version != nil {
		heirs = slices.DeleteFunc(s.yieldingTo(f.name), func(heir *file) bool { return heir.state != Shadowed })
	}
	s.mu.Unlock()
	for _, heir := range heirs {
		if s.load(ctx, heir, s.fromDisk(heir)) == nil {
			break
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() == nil && f.gone {
		delete(s.files, f.path)
		s.dismissCandidate(f)
		s.withdraw(f, &discover.Refusal{Reason: "its file has been removed"})
	}
}

// withdraw retires the file's version, if it has one, with nothing in its place.
func (s *Supervisor) withdraw(f *file, why error) {
	v := f.version
	if v == nil {
		s.publish()
		return
	}
	f.version = nil
	delete(s.versions, f.name)
	s.announce(EventUnloaded, f, v, why)
	v.retire()
	s.reconsider(f.name)
}

// reconsider loads the files that the named backend may no longer be in the way of.
func (s *Supervisor) reconsider(name string) {
	for _, f := range s.yieldingTo(name) {
		if f.state != Shadowed || s.versions[name] == nil || outranks(f, s.versions[name].file) {
			s.refreshSoon(f)
		}
	}
}

func (s *Supervisor) yieldingTo(name string) []*file {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(s.files), compareFiles),
		func(f *file) bool { return f.yieldsTo != name || f.gone })
}

func outranks(f, holder *file) bool {
	return f == holder || holder.gone || compareFiles(f, holder) < 0
}

// A starter starts a new version, which is not yet serving.
type starter func(context.Context) (*version, error)

func (s *Supervisor) fromDisk(f *file) starter {
	return func(ctx context.Context) (*version, error) {
		now, err := s.look(f.path)
		if err != nil {
			return nil, withRemedy(err, "check the path")
		}
		s.mu.Lock()
		f.seen, f.gone = now, false
		s.mu.Unlock()
		return s.startFile(ctx, f, now)
	}
}

// load starts a version of a file and, if all is well, has it take over.
func (s *Supervisor) load(ctx context.Context, f *file, start starter) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s.host.Starting.Add(1)
	v, err := start(ctx)
	s.host.Starting.Add(-1)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.life.Err() != nil:
		err = ErrClosed
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case s.files[f.path] != f:
		err = &discover.Refusal{Reason: "it was removed while it was being loaded", Remedy: "load it again"}
	default:
		return s.conclude(f, v, err)
	}
	s.discard(v)
	return err
}

// conclude ends a load that gave a version or an error.
func (s *Supervisor) conclude(f *file, v *version, err error) error {
	if tried := f.candidate; tried != nil {
		f.candidate = nil
		defer tried.retire() // once what follows it has been published
	}
	if f.state, f.yieldsTo = Refused, ""; !isShortage(err) {
		f.judged = f.seen
	}
	if v != nil {
		if f.version == nil {
			f.name, f.description = v.instance.Description.Name, &v.instance.Description
		}
		if err == nil {
			err = s.admit(f, &v.instance.Description)
		}
	}
	stillShort := isShortage(f.trouble) && isShortage(err)
	if f.trouble = err; err != nil {
		if s.discard(v); stillShort {
			s.publish()
		} else {
			s.announce(EventRefused, f, v, err)
		}
		return err
	}

	if v.trial != nil {
		s.beginTrial(f, v)
	} else {
		s.takeOver(f, v)
	}
	return nil
}

// takeOver has a version serve, in place of any with its name.
func (s *Supervisor) takeOver(f *file, v *version) {
	name := v.instance.Description.Name
	if name != f.name {
		s.withdraw(f, &discover.Refusal{Reason: "its file now holds the backend " + name})
	}
	old, kind := s.versions[name], EventLoaded
	if old != nil {
		kind, v.replaced = EventReplaced, old.identity()
		s.count(name, func(c *Counts) { c.Reloads++ })
		old.file.version = nil
		if old.file != f {
			old.file.state, old.file.yieldsTo, old.file.trouble = Shadowed, name, shadowedBy(f)
		}
	}
	f.name, f.description, f.version, v.file, s.versions[name] = name, &v.instance.Description, v, f, v
	f.cleared = v.sum
	delete(s.failed, v.sum)
	s.tasks.Go(func() { s.keep(v) })
	s.announce(kind, f, v, nil)
	if old != nil {
		old.retire()
		s.reconsider(name)
	}
}

// admit sees that a backend's name and the names of its ops are free for it.
func (s *Supervisor) admit(f *file, d *engine.Description) error {
	if slices.Contains(s.host.Linked, d.Name) {
		f.state = Shadowed
		return &discover.Refusal{Reason: "a backend named " + d.Name + " is linked into the host", Remedy: "to use both, rename one"}
	}
	if holder := s.versions[d.Name]; holder != nil && !outranks(f, holder.file) {
		f.state, f.yieldsTo = Shadowed, d.Name
		return shadowedBy(holder.file)
	}
	for i := range d.Ops {
		op := d.Ops[i].Name
		owner := s.host.OpOwners[op]
		for name, other := range s.versions {
			if name != d.Name && other.file != f && other.instance.defines(op) {
				owner, f.yieldsTo = "backend "+name, name
			}
		}
		if owner != "" {
			return Conflict(op, "backend "+d.Name, owner)
		}
	}
	return nil
}

// Conflict is the refusal of a second definition of an op.
func Conflict(op, newcomer, owner string) error {
	return &discover.Refusal{
		Reason: fmt.Sprintf("the op %s is defined by both %s and %s", op, newcomer, owner),
		Remedy: "rename the op, or keep the kernel and drop the second definition",
	}
}

func shadowedBy(winner *file) error {
	return &discover.Refusal{
		Reason: winner.path + " has the same name and comes first",
		Remedy: "remove one of the two files, or reorder " + discover.EnvPath,
	}
}

package supervise

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/opkit/opkit/internal/plugin/discover"
)

// ErrUnknown says that no plugin has the name.
var ErrUnknown = errors.New("no plugin has that name")

// ErrDisabled is the answer to any wish for a plugin, unless Enabled.
var ErrDisabled = &discover.Refusal{
	Reason: "the host was built with the tag opkit_noplugins", Remedy: "build it without that tag, or link the backend in with WithBackend",
}

// Load starts the backend at path, in place of any with its name, and returns the name.
func (s *Supervisor) Load(ctx context.Context, path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return s.request(ctx, path, s.fromDisk)
}

// Attach is Load for a plugin that is already running under a debugger.
func (s *Supervisor) Attach(ctx context.Context, address string) (string, error) {
	return s.request(ctx, address, func(*file) starter {
		return func(ctx context.Context) (*version, error) { return s.attachVersion(ctx, address) }
	})
}

// request loads a file ahead of all others. If that fails, the file is left as it was.
func (s *Supervisor) request(ctx context.Context, path string, source func(*file) starter) (string, error) {
	if !Enabled {
		return "", ErrDisabled
	}
	ctx, leave, err := s.join(ctx)
	if err != nil {
		return "", err
	}
	defer leave()

	s.mu.Lock()
	isNew := s.files[path] == nil
	f := s.fileAt(path)
	f.interrupt()
	s.requests++
	oldRank := f.rank
	f.rank = -s.requests
	s.mu.Unlock()

	err = s.load(ctx, f, source(f))

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		f.rank = oldRank
		f.handBack(ctx, err)
		if isNew && f.version == nil && s.files[path] == f && (f.state == Starting || f.seen.Path == "" || s.folderOf(path) < 0) {
			delete(s.files, path)
		}
		s.publish()
	}
	return f.name, err
}

// Reload starts the named backend afresh from its file, whatever its state, and returns the name that the file now
// declares, and its path.
func (s *Supervisor) Reload(ctx context.Context, name string) (_, path string, _ error) {
	ctx, leave, err := s.join(ctx)
	if err != nil {
		return name, "", err
	}
	defer leave()

	s.mu.Lock()
	files := s.filesNamed(name)
	if len(files) == 0 {
		s.mu.Unlock()
		return name, "", ErrUnknown
	}
	f := files[max(0, slices.IndexFunc(files, func(f *file) bool { return f.version != nil }))]
	f.interrupt()
	start := s.fromDisk(f)
	if f.version != nil && f.version.attached() {
		start = func(context.Context) (*version, error) {
			return nil, &discover.Refusal{Reason: "it is attached, so the host cannot start it", Remedy: "start it yourself, and attach again"}
		}
	}
	s.mu.Unlock()

	err = s.load(ctx, f, start)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		f.handBack(ctx, err)
	}
	return f.name, f.path, err
}

// handBack has the watcher look again at a file whose request came to no verdict, since the request may have
// interrupted the loading of a change.
func (f *file) handBack(ctx context.Context, err error) {
	if (ctx.Err() != nil || isShortage(err)) && f.seen.Path != "" && f.state != Unloaded && !f.seen.Same(f.judged) {
		f.seen = discover.File{Path: f.path}
	}
}

// Unload takes the named backend out of service, and waits until its calls have finished and it has stopped. Its
// files stay out until they change or are loaded again.
func (s *Supervisor) Unload(ctx context.Context, name string) error {
	s.mu.Lock()
	v, files := s.versions[name], s.filesNamed(name)
	why := &discover.Refusal{Reason: "the host has unloaded it", Remedy: "reload it, or replace its file"}
	for _, f := range files {
		f.interrupt()
		f.state, f.trouble, f.yieldsTo = Unloaded, why, ""
		s.dismissCandidate(f)
		if s.folderOf(f.path) < 0 {
			delete(s.files, f.path)
		}
	}
	if v != nil {
		s.withdraw(v.file, why)
	} else {
		s.publish()
	}
	s.mu.Unlock()

	switch {
	case len(files) == 0:
		return ErrUnknown
	case v == nil:
		return nil
	}
	select {
	case <-v.stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Supervisor) filesNamed(name string) []*file {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(s.files), compareFiles), func(f *file) bool { return f.name != name })
}

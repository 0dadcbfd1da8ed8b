package server

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"time"
)

// Polling sees what raises no event, such as a swapped link to a folder, or a file on a network mount.
const pollEvery = 250 * time.Millisecond

// snapshot is a model's files at one moment, with nil for one that is missing.
type snapshot []fs.FileInfo

func (m *model) look() (files snapshot) {
	for _, path := range append([]string{m.Path}, m.Weights...) {
		info, _ := os.Stat(path) // loading will say what is wrong
		files = append(files, info)
	}
	return files
}

func (s snapshot) same(other snapshot) bool {
	return slices.EqualFunc(s, other, func(a, b fs.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
	})
}

func (s *server) watch(ctx context.Context, m *model) {
	for ticks := time.Tick(pollEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			s.poll(ctx, m)
		}
	}
}

// poll loads a model again if its files have changed, and have then stayed the same since the poll before.
func (s *server) poll(ctx context.Context, m *model) {
	before := m.seen
	if m.seen = m.look(); m.seen.same(m.tried) || !m.seen.same(before) {
		return
	}
	program, err := m.load(ctx, s.rt)
	if ctx.Err() != nil || !m.look().same(m.seen) { // what was read may be part old and part new
		program.Close()
		return
	}
	if m.tried = m.seen; err != nil {
		s.Log.Error("a changed model was refused; the one before keeps serving", "model", m.Name, "error", err)
		s.metrics.reloads.WithLabelValues(m.Name, reloadRefused).Inc()
		return
	}
	m.replace(program)
	s.Log.Info("model replaced", "model", m.Name, "path", m.Path)
	s.metrics.reloads.WithLabelValues(m.Name, reloadDone).Inc()
}

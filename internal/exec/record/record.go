// Package record keeps a file of the distinct calls that a host makes.
//
// A call that is new is appended before it runs, so that it outlasts a kill. Once a second the
// file is replaced by one with the counts brought up to date. Several hosts may share a file.
package record

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	saveEvery = time.Second
	// patience is how long Open and Close wait for another host to let go of the file.
	patience = 5 * time.Second
)

// Recorder counts calls, and saves them. It is safe for concurrent use.
type Recorder struct {
	file file

	mu      sync.Mutex
	unsaved tally // has every call that was seen, with the count that the file lacks
	changed bool

	stop    chan struct{}
	stopped sync.WaitGroup
}

// Open starts to record in the file at path, adding to the calls that it has.
func Open(path string, log hclog.Logger) (*Recorder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	r := &Recorder{file: file(path), changed: true, stop: make(chan struct{})}
	if err := r.save(patience); err != nil && !errors.Is(err, errBusy) {
		return nil, err
	}
	r.stopped.Go(func() { r.keepSaving(log) })
	return r, nil
}

// Note counts each of the calls so many times. They are texts of package callfile.
func (r *Recorder) Note(calls []string, times uint64) {
	var fresh []string
	r.mu.Lock()
	for _, call := range calls {
		if r.unsaved.add(call, times) {
			fresh = append(fresh, call)
		}
	}
	counts := r.unsaved.take(fresh)
	r.changed = true
	r.mu.Unlock()
	if len(counts) > 0 && r.file.append(counts) != nil {
		r.putBack(counts) // for the next save, which reports what is wrong
	}
}

func (r *Recorder) putBack(counts map[string]uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for call, count := range counts {
		r.unsaved.add(call, count)
	}
	r.changed = true
}

func (r *Recorder) keepSaving(log hclog.Logger) {
	ticker := time.NewTicker(saveEvery)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-r.stop:
			return
		case <-ticker.C:
		}
		err := r.save(saveEvery / 2)
		if err != nil && !failing {
			log.Warn("calls are not being saved", "error", err)
		}
		failing = err != nil
	}
}

func (r *Recorder) save(wait time.Duration) error {
	r.mu.Lock()
	if !r.changed {
		r.mu.Unlock()
		return nil
	}
	counts := r.unsaved.take(slices.Collect(maps.Keys(r.unsaved.counts)))
	r.changed = false
	r.mu.Unlock()
	if err := r.file.merge(counts, wait); err != nil {
		r.putBack(counts)
		return fmt.Errorf("recording calls in %s: %w", r.file, err)
	}
	return nil
}

// Close saves the last counts. A nil Recorder has none.
func (r *Recorder) Close() error {
	if r == nil {
		return nil
	}
	close(r.stop)
	r.stopped.Wait()
	return r.save(patience)
}

package discover

import (
	"context"
	"io/fs"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// Polling sees what raises no event: a link's target changing, a folder appearing or being swapped, a network mount.
	pollEvery = 500 * time.Millisecond
	// Setting up notifications and closing them costs milliseconds, which a short-lived host is spared.
	firstPoll = 100 * time.Millisecond
	// A change counts once the file has stayed the same for this long.
	writeSettle = 20 * time.Millisecond
	// Tools such as install remove a file before they write it.
	removeSettle = 150 * time.Millisecond
)

// Watch calls changed for each file that appears, changes or goes, once it has settled, until ctx ends. A file that
// has gone is the zero File. known returns the files as the caller last saw them, and list as they are. Events in the
// folders only prompt a comparison of the two.
func Watch(ctx context.Context, folders []string, known, list func() []File, changed func(path string, now File)) {
	pending := tracker{}
	var hints notifier
	defer hints.close()
	timer := time.NewTimer(firstPoll)
	defer timer.Stop()
	for soon := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-hints.events:
		case <-hints.errors: //nolint:errcheck // an overflow, which the next list makes up for
		case <-timer.C:
			hints.follow(folders)
			before, current := byPath(known()), byPath(list())
			for _, path := range pending.update(before, current, time.Now()) {
				changed(path, current[path])
			}
			if soon = false; len(pending) == 0 {
				timer.Reset(pollEvery)
				continue
			}
		}
		if !soon {
			soon = true
			timer.Reset(writeSettle)
		}
	}
}

func byPath(files []File) map[string]File {
	index := make(map[string]File, len(files))
	for _, file := range files {
		index[file.Path] = file
	}
	return index
}

// tracker decides when a change has settled. A missing file is the zero File.
type tracker map[string]sighting

type sighting struct {
	file  File
	since time.Time
}

func (t tracker) update(known, current map[string]File, now time.Time) (settled []string) {
	for _, files := range []map[string]File{current, known} {
		for path := range files {
			seen, waiting := t[path]
			if file := current[path]; !file.Same(known[path]) && (!waiting || !file.Same(seen.file)) {
				t[path] = sighting{file, now}
			}
		}
	}
	for path, seen := range t {
		file, exists := current[path]
		switch age := now.Sub(seen.since); {
		case file.Same(known[path]): // it has changed back
		case exists && age >= writeSettle, age >= removeSettle:
			settled = append(settled, path)
		default:
			continue
		}
		delete(t, path)
	}
	return settled
}

// notifier delivers file-system events where it can. The number of watchers is limited, so it may deliver none.
type notifier struct {
	watcher *fsnotify.Watcher
	events  <-chan fsnotify.Event
	errors  <-chan error
	watched map[string]fs.FileInfo
}

// follow watches whatever the folders' paths now lead to: a watch stays on a folder that has been renamed or relinked.
func (n *notifier) follow(folders []string) {
	for _, folder := range folders {
		info, err := os.Stat(folder)
		if err != nil {
			delete(n.watched, folder)
			continue
		}
		if os.SameFile(info, n.watched[folder]) || !n.open() {
			continue
		}
		_ = n.watcher.Remove(folder)
		if n.watcher.Add(folder) == nil {
			n.watched[folder] = info
		}
	}
}

func (n *notifier) open() bool {
	if n.watcher == nil {
		if w, err := fsnotify.NewWatcher(); err == nil {
			*n = notifier{w, w.Events, w.Errors, map[string]fs.FileInfo{}}
		}
	}
	return n.watcher != nil
}

func (n *notifier) close() {
	if n.watcher != nil {
		_ = n.watcher.Close()
	}
}

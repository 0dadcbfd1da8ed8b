package record

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"github.com/opkit/opkit/internal/format/atomicfile"
	"github.com/opkit/opkit/internal/format/callfile"
)

var errBusy = errors.New("another host keeps it locked")

// file is the path of a recording.
type file string

// append adds lines at the end. It runs within a call, so it never waits for the lock.
func (f file) append(counts map[string]uint64) error {
	unlock, err := f.lock(0)
	if err != nil {
		return err
	}
	defer unlock()
	w, err := os.OpenFile(string(f), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer w.Close()
	end, err := w.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	var text []byte
	if end == 0 { // somebody has emptied or removed it, to start afresh
		text = []byte(callfile.Header)
	}
	if _, err := w.Write(callfile.Append(text, counts)); err != nil {
		return errors.Join(err, w.Truncate(end)) // a full disk must not leave half a line
	}
	return nil
}

// merge replaces the file by one that lists each call once, with these counts added.
func (f file) merge(counts map[string]uint64, wait time.Duration) error {
	unlock, err := f.lock(wait)
	if err != nil {
		return err
	}
	defer unlock()
	calls, err := f.read()
	if err != nil {
		return err
	}
	var all tally
	for i := range calls {
		all.add(calls[i].Text(), calls[i].Count)
	}
	for call, count := range counts {
		all.add(call, count)
	}
	return atomicfile.Write(string(f), func(w io.Writer) error {
		_, err := w.Write(callfile.Append([]byte(callfile.Header), all.counts))
		return err
	})
}

func (f file) read() ([]callfile.Call, error) {
	r, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	text, err := callfile.ReadAll(r)
	if err != nil || len(text) == 0 {
		return nil, err
	}
	if bytes.HasPrefix(text, []byte(callfile.Header)) {
		text = text[:bytes.LastIndexByte(text, '\n')+1] // a kill may have cut the last line short
	}
	return callfile.Parse(text)
}

// lock keeps other hosts from the file, and creates it if need be.
func (f file) lock(wait time.Duration) (unlock func(), err error) {
	if info, err := os.Stat(string(f)); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	for end := time.Now().Add(wait); ; time.Sleep(2 * time.Millisecond) {
		if unlock, err = tryLock(string(f)); !errors.Is(err, errBusy) || !time.Now().Before(end) {
			return unlock, err
		}
	}
}

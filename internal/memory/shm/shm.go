// Package shm maps memory that a host can share with its plugins.
//
// A Region is sparse: it takes address space when it is made, and memory only
// for the parts that are used.
package shm

import (
	"errors"
	"fmt"
	"os"
	"sync"
)

// HugePage is the best unit for Prepare and Discard. On Unix, a Region at least
// this large starts at a multiple of it.
const HugePage = 2 << 20

// A Region is a mapped range of memory. It is safe for concurrent use.
type Region struct {
	data  []byte
	file  *os.File
	close func() error
}

func newRegion(data []byte, file *os.File, unmap func() error) *Region {
	return &Region{data: data, file: file, close: sync.OnceValue(func() error {
		if file == nil {
			return unmap()
		}
		return errors.Join(unmap(), file.Close())
	})}
}

// Create maps a new Region of size bytes, all zero. Where the system has no
// memory to share, the Region is private and its File is nil. Call Prepare on a
// range before using it.
func Create(size int) (*Region, error) {
	if size <= 0 {
		return nil, fmt.Errorf("shared memory: size is %d, want at least 1", size)
	}
	r, err := create(size)
	if err != nil {
		return nil, fmt.Errorf("shared memory: map %d bytes: %w", size, err)
	}
	return r, nil
}

// Map maps the whole File of another process's Region. On success the new
// Region owns f, and child processes no longer inherit it.
func Map(f *os.File) (*Region, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, fmt.Errorf("shared memory: %w", err)
	}
	size := int(info.Size())
	if size <= 0 || int64(size) != info.Size() {
		return nil, fmt.Errorf("shared memory: cannot map %s, which has %d bytes", f.Name(), info.Size())
	}
	r, err := mapFile(f, size)
	if err != nil {
		return nil, fmt.Errorf("shared memory: map %d bytes of %s: %w", size, f.Name(), err)
	}
	return r, nil
}

// Bytes returns the memory. Touching it after Close crashes the process.
func (r *Region) Bytes() []byte { return r.data }

// File returns the file to hand to another process, or nil if the Region is
// private. It belongs to the Region.
func (r *Region) File() *os.File { return r.file }

// Prepare readies size bytes at offset for use, on huge pages where it covers whole
// ones. Nobody may be using the range, whose contents may be lost.
func (r *Region) Prepare(offset, size int) error {
	if err := r.prepare(offset, size); err != nil {
		return fmt.Errorf("shared memory: commit %d bytes: %w", size, err)
	}
	return nil
}

// Discard gives size bytes at offset back to the system; both are multiples of
// the page size. The range must be prepared again before its next use.
func (r *Region) Discard(offset, size int) error {
	if err := r.discard(offset, size); err != nil {
		return fmt.Errorf("shared memory: give back %d bytes: %w", size, err)
	}
	return nil
}

// Close unmaps the memory and closes the File. Other processes keep their
// mappings. Further calls do nothing.
func (r *Region) Close() error { return r.close() }

// Package guard gives buffers that touch a no-access page, so that a stray read
// or write faults at once. Canary bytes fill the rest of their pages, and stand
// in for the no-access pages where the system has none.
package guard

import (
	"bytes"
	"fmt"
	"os"
	"runtime/debug"
	"unsafe"
)

// Placement says where in its pages a buffer lies. It can touch only one guard.
type Placement uint8

// The placements.
const (
	AtEnd      Placement = iota // against the page after it
	AtStart                     // against the page before it
	Misaligned                  // one element after the page before it
)

// Offset is where size bytes, in elements of the given width, start in room bytes.
func (p Placement) Offset(room, size, width int) int {
	switch p {
	case AtEnd:
		return room - size
	case Misaligned:
		return width
	}
	return 0
}

// Error reports an access outside a buffer.
type Error struct {
	Name   string
	Offset int  // from the buffer's first byte
	Size   int  // of the buffer
	Write  bool // known to be a write; a fault may be either
}

func (e *Error) Error() string {
	verb := "read or wrote"
	if e.Write {
		verb = "wrote"
	}
	if e.Offset < 0 {
		return fmt.Sprintf("%s before the start of %s, at byte %d", verb, e.Name, e.Offset)
	}
	return fmt.Sprintf("%s past the end of %s, at byte %d of %d", verb, e.Name, e.Offset, e.Size)
}

// Fence is a buffer and the memory around it.
type Fence struct {
	Name         string
	Room         []byte
	Offset, Size int // of the buffer in Room
}

// Canary bytes alternate 0xfe and 0xff. That is a NaN in every float type, so
// a stray read spoils a result too.
const canary = 0xff

// Arm writes canaries around the buffer, and returns the buffer.
func (f *Fence) Arm() []byte {
	Fill(f.Room[:f.Offset], canary-1, canary)
	Fill(f.Room[f.Offset+f.Size:], canary-1, canary)
	return f.Room[f.Offset : f.Offset+f.Size : f.Offset+f.Size]
}

// Check returns an *Error if a canary has changed.
func (f *Fence) Check() error {
	for _, side := range [][2]int{{f.Offset + f.Size, len(f.Room)}, {0, f.Offset}} {
		around := f.Room[side[0]:side[1]]
		if len(around) > 2 && around[0] == canary-1 && around[1] == canary && bytes.Equal(around[2:], around[:len(around)-2]) {
			continue
		}
		for i, b := range around {
			if b != canary-1+byte(i&1) {
				return &Error{Name: f.Name, Offset: side[0] + i - f.Offset, Size: f.Size, Write: true}
			}
		}
	}
	return nil
}

// Fill repeats a pattern throughout data.
func Fill(data []byte, pattern ...byte) {
	for done := copy(data, pattern); done < len(data); {
		done += copy(data[done:], data[:done])
	}
}

// Set owns the guarded buffers of one call. The zero Set is ready for use.
type Set struct {
	Spare   *Spare
	buffers []buffer
}

type buffer struct {
	Fence
	pages []byte // with a no-access one at each end
}

// Alloc returns size bytes, aligned for elements of the given width.
func (s *Set) Alloc(name string, size, width int, place Placement) ([]byte, error) {
	page := os.Getpagesize()
	room := (size+width)/page*page + page
	pages, err := s.Spare.take(room, page)
	if err != nil {
		return nil, fmt.Errorf("guarded memory for %s: %w", name, err)
	}
	fence := Fence{Name: name, Room: pages[page : page+room], Size: size, Offset: place.Offset(room, size, width)}
	if !Faults {
		fence.Room, fence.Offset = pages, fence.Offset+page
	}
	s.buffers = append(s.buffers, buffer{fence, pages})
	return fence.Arm(), nil
}

// Run calls f, and returns an *Error if it strays from the set's buffers. Any
// other panic goes on. Goroutines that f starts must call debug.SetPanicOnFault
// and hand their panics back to it.
func (s *Set) Run(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer s.publish()()
	defer func() {
		if cause := recover(); cause != nil {
			if err = s.explain(cause); err == nil {
				panic(cause)
			}
		}
	}()
	err = f()
	for i := range s.buffers {
		if err := s.buffers[i].Check(); err != nil {
			return err
		}
	}
	return err
}

func (s *Set) explain(cause any) error {
	fault, ok := cause.(interface{ Addr() uintptr })
	if !ok {
		return nil
	}
	return s.chart().Explain(fault.Addr())
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

// Close frees the buffers.
func (s *Set) Close() {
	for _, b := range s.buffers {
		s.Spare.put(b.pages)
	}
	s.buffers = nil
}

package guard

import (
	"errors"
	"testing"
	"unsafe"
)

// beyond returns the byte at any offset from the start of data.
func beyond(data []byte, offset int) *byte {
	return (*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(data)), offset))
}

func TestStrayAccessNamesTheBufferAndSide(t *testing.T) {
	const size = 40
	for _, test := range []struct {
		place  Placement
		offset int
		write  bool
		want   string
	}{
		{AtEnd, size, false, "read or wrote past the end of y, at byte 40 of 40"},
		{AtStart, -1, false, "read or wrote before the start of y, at byte -1"},
		{AtStart, size + 3, true, "wrote past the end of y, at byte 43 of 40"},
		{Misaligned, -2, true, "wrote before the start of y, at byte -2"},
	} {
		if !Faults && !test.write {
			continue
		}
		var s Set
		defer s.Close()
		_, errX := s.Alloc("x", size, 4, test.place)
		y, errY := s.Alloc("y", size, 4, test.place)
		if err := errors.Join(errX, errY); err != nil {
			t.Fatal(err)
		}
		err := s.Run(func() error {
			if test.write {
				*beyond(y, test.offset) = 0
			} else {
				y[0] = *beyond(y, test.offset)
			}
			return nil
		})
		if err == nil || err.Error() != test.want {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestEveryByteOfABufferIsUsable(t *testing.T) {
	var s Set
	defer s.Close()
	for _, size := range []int{0, 4, 4096, 16384, 70000, 4} {
		for _, place := range []Placement{AtEnd, AtStart, Misaligned} {
			data, err := s.Alloc("x", size, 4, place)
			if err != nil || len(data) != size {
				t.Fatalf("got %d of %d bytes: %v", len(data), size, err)
			}
			if err := s.Run(func() error { clear(data); return nil }); err != nil {
				t.Errorf("size %d: %v", size, err)
			}
		}
	}
}

func TestOtherPanicsGoOn(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "other" {
			t.Errorf("recovered %v", cause)
		}
	}()
	t.Error(new(Set).Run(func() error { panic("other") }))
}

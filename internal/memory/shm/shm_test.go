package shm

import (
	"bytes"
	"math"
	"testing"
)

func mustCreate(t testing.TB, size int) *Region {
	t.Helper()
	r, err := Create(size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func TestCreateGivesZeroedMemory(t *testing.T) {
	for _, size := range []int{1, 4097, HugePage, 3*HugePage + 5} {
		r := mustCreate(t, size)
		if err := r.Prepare(0, size); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(r.Bytes(), make([]byte, size)) {
			t.Errorf("a region of %d bytes is not that many zeros", size)
		}
		r.Bytes()[size-1] = 1
		if err := r.Close(); err != nil { // The clean-up closes it again.
			t.Error(err)
		}
	}
}

func TestCreateRefusesImpossibleSizes(t *testing.T) {
	for _, size := range []int{0, -1, math.MaxInt} {
		if _, err := Create(size); err == nil {
			t.Errorf("Create(%d) succeeded", size)
		}
	}
}

func BenchmarkFirstUse(b *testing.B) {
	const size = 16 * HugePage
	r := mustCreate(b, size)
	b.SetBytes(size)
	for b.Loop() {
		if err := r.Prepare(0, size); err != nil {
			b.Fatal(err)
		}
		for i := 0; i < size; i += 4096 {
			r.Bytes()[i] = 1
		}
		if err := r.Discard(0, size); err != nil {
			b.Fatal(err)
		}
	}
}

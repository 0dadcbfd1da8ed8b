//go:build unix

package cbackend

// #include "opkit_glue.h"
import "C"

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"
)

// memory is Go memory that C may keep pointers to until reset. It is reused, so a call allocates none.
type memory struct {
	chunk  []uint64
	used   int
	pinner runtime.Pinner
}

// alloc returns n zero Ts, which may point only to C's memory and to what m has allocated or pinned.
func alloc[T any](m *memory, n int) []T {
	var zero T
	words := max(1, (n*int(unsafe.Sizeof(zero))+7)/8)
	if m.used+words > len(m.chunk) {
		m.chunk, m.used = make([]uint64, 2*max(len(m.chunk), words, 128)), 0
	}
	if m.used == 0 {
		m.pinner.Pin(&m.chunk[0])
	}
	start := &m.chunk[m.used]
	m.used += words
	return unsafe.Slice((*T)(unsafe.Pointer(start)), n)
}

func allocOne[T any](m *memory) *T { return &alloc[T](m, 1)[0] }

func (m *memory) text(s string) *C.char {
	text := alloc[byte](m, len(s)+1)
	copy(text, s)
	return (*C.char)(unsafe.Pointer(&text[0]))
}

func (m *memory) ints(values []int) *C.int64_t {
	copied := alloc[C.int64_t](m, len(values))
	for i, v := range values {
		copied[i] = C.int64_t(v)
	}
	return unsafe.SliceData(copied)
}

// pin returns the address of data, which is Go's own unless the host shares its memory.
func (m *memory) pin(data []byte) unsafe.Pointer {
	if len(data) == 0 {
		return nil
	}
	m.pinner.Pin(&data[0])
	return unsafe.Pointer(&data[0])
}

func (m *memory) reset() {
	clear(m.chunk[:m.used])
	m.used = 0
	m.pinner.Unpin()
}

// readStruct copies a struct of any header's. Fields that an earlier one lacks are zero, and those that only a
// later one has must be.
func readStruct[T any](name string, from *T) (to T, err error) {
	if from == nil {
		return to, fmt.Errorf("got NULL for an %s", name)
	}
	size := *(*C.size_t)(unsafe.Pointer(from))
	if size <= C.sizeof_size_t || size > 4096 {
		return to, fmt.Errorf("an %s has the struct_size %d; set it to sizeof(%[1]s)", name, size)
	}
	given := unsafe.Slice((*byte)(unsafe.Pointer(from)), size)
	known := copy(unsafe.Slice((*byte)(unsafe.Pointer(&to)), unsafe.Sizeof(to)), given)
	if slices.ContainsFunc(given[known:], func(b byte) bool { return b != 0 }) {
		return to, fmt.Errorf("an %s sets a field of a later opkit.h; build with a later opkit", name)
	}
	return to, nil
}

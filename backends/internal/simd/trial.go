package simd

import (
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"unsafe"
)

// A form is the 512-bit code of a micro-kernel.
type form struct {
	name      string
	try       func(ISA, *trial) // calls the micro-kernel on fixed inputs
	withdrawn bool
}

var forms []*form

func (f *form) register(name string, try func(ISA, *trial)) {
	f.name, f.try = name, try
	forms = append(forms, f)
}

func (isa ISA) runs(f *form) bool { return isa == AVX512 && !f.withdrawn }

// Verify tries each micro-kernel that isa has of its own against the 256-bit
// form, which from then on stands in for any that gave other bits. It returns
// the names of those. The CPU must have isa's features.
func (isa ISA) Verify() []string {
	if isa != AVX512 {
		return nil
	}
	return verifyOnce()
}

var verifyOnce = sync.OnceValue(func() []string { return withdrawWrong(forms) })

func withdrawWrong(forms []*form) (names []string) {
	t := newTrial()
	for _, f := range forms {
		if t.digest(f, AVX512) != t.digest(f, AVX2) {
			f.withdrawn, names = true, append(names, f.name)
		}
	}
	return names
}

// A trial hands out the arguments of a form's calls, and sees what became of them.
type trial struct {
	samples map[any][]byte // by a zero of the elements' type
	chunks  [][]byte       // memory that is handed out again for each form
	chunk   int            // the one in use
	used    int            // its bytes
	args    [][]byte
	hash    maphash.Hash
}

const (
	chunkBytes = 256 << 10
	lineBytes  = 64
	// Every so many elements are the same in all arguments, so that comparisons meet ties.
	tiePeriod = 5
	sampleLen = 211 * tiePeriod
)

func newTrial() *trial { return &trial{samples: map[any][]byte{}} }

// digest sums up the results and the memory after f's calls on isa.
func (t *trial) digest(f *form, isa ISA) uint64 {
	t.chunk, t.used, t.args = 0, 0, t.args[:0]
	t.hash.Reset()
	f.try(isa, t)
	for _, arg := range t.args {
		t.hash.Write(arg)
	}
	return t.hash.Sum64()
}

func (t *trial) results(values ...any) { fmt.Fprint(&t.hash, values...) }

// take returns aligned memory, with a line after it in which a stray write shows.
func (t *trial) take(bytes int) []byte {
	size := (bytes+lineBytes-1)&-lineBytes + lineBytes
	for t.chunk == len(t.chunks) || t.used+size > len(t.chunks[t.chunk]) {
		if t.chunk == len(t.chunks) {
			t.chunks = append(t.chunks, make([]byte, max(size, chunkBytes))) // so large that it starts a page
		} else {
			t.chunk, t.used = t.chunk+1, 0
		}
	}
	arg := t.chunks[t.chunk][t.used:][:size]
	clear(arg[bytes:])
	t.used, t.args = t.used+size, append(t.args, arg)
	return arg
}

type element interface {
	float32 | float64 | int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | bool
}

func bytesOf[T element](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

func room[T element](t *trial, n int) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(&t.take(n * int(unsafe.Sizeof(zero)))[0])), n)
}

func given[T element](t *trial, values []T) []T {
	s := room[T](t, len(values))
	copy(s, values)
	return s
}

// filled returns n elements, which differ from those of the arguments before.
func filled[T element](t *trial, n int) []T {
	var zero T
	if t.samples[zero] == nil {
		values := make([]T, sampleLen)
		drawSamples(values, bytesOf(values))
		for i := 0; i < len(values); i += tiePeriod {
			values[i] = values[0]
		}
		t.samples[zero] = bytesOf(values)
	}
	s, samples := room[T](t, n), t.samples[zero]
	from := len(t.args) * 7 * tiePeriod % sampleLen * int(unsafe.Sizeof(zero))
	for left := bytesOf(s); len(left) > 0; from = 0 {
		left = left[copy(left, samples[from:]):]
	}
	return s
}

func drawSamples(values any, bytes []byte) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range sampleLen {
		switch values := values.(type) {
		case []float32:
			values[i] = float32(3 * r.NormFloat64())
		case []float64:
			values[i] = 3 * r.NormFloat64()
		case []uint16: // modest numbers, both as float16 and as bfloat16
			values[i] = uint16(0x3D00 + r.IntN(0x400) + r.IntN(2)<<15)
		case []bool:
			values[i] = r.IntN(2) == 0
		default:
			for size, j := len(bytes)/sampleLen, 0; j < size; j++ {
				bytes[i*size+j] = byte(r.Uint32())
			}
		}
	}
}

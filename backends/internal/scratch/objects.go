package scratch

import (
	"sync"
	"unsafe"
)

// Objects is a Pool of single values, such as structs of Floats.
type Objects[T any] struct{ pool sync.Pool }

// Get returns a zero T, or one as Put left it.
func (o *Objects[T]) Get() *T {
	if object, ok := o.pool.Get().(*T); ok {
		return object
	}
	return new(T)
}

// Put takes back an object from Get.
func (o *Objects[T]) Put(object *T) { o.pool.Put(object) }

// Aligned is a buffer that starts on a cache line, and grows when asked.
type Aligned[T any] []T

// Floats is the usual kind.
type Floats = Aligned[float32]

// Take returns n elements with arbitrary values.
func (f *Aligned[T]) Take(n int) []T {
	if len(*f) < n {
		const lineBytes = 64
		size := unsafe.Sizeof((*f)[0])
		room := Make[T](n + int(lineBytes/size))
		*f = room[-uintptr(unsafe.Pointer(&room[0]))%lineBytes/size:]
	}
	return (*f)[:n]
}

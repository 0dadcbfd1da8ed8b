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

// Floats is a buffer that starts on a cache line, and grows when asked.
type Floats []float32

// Take returns n elements with arbitrary values.
func (f *Floats) Take(n int) []float32 {
	if len(*f) < n {
		const lineBytes, size = 64, 4
		room := Make[float32](n + lineBytes/size)
		*f = room[-uintptr(unsafe.Pointer(&room[0]))%lineBytes/size:]
	}
	return (*f)[:n]
}

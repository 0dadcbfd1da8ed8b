package scratch

import "unsafe"

// Lasting returns n aligned elements for a packed constant. A large one gets huge pages if the
// system has them: they are faulted in sooner, and a prefetch does not stop at their edges so often.
func Lasting[T any](n int) Aligned[T] {
	const large = 256 << 10
	var buffer Aligned[T]
	if buffer.Take(n); uintptr(n)*unsafe.Sizeof(buffer[0]) >= large {
		first := uintptr(unsafe.Pointer(&buffer[0]))
		adviseHugePages(first, first+uintptr(n)*unsafe.Sizeof(buffer[0]))
	}
	return buffer[:n]
}

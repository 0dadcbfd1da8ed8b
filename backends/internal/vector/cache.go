package vector

import (
	"unsafe"

	"github.com/klauspost/cpuid/v2"

	"github.com/opkit/opkit/kernelapi"
)

const lineBytes = 64

// cache is the size of the last-level cache, in bytes.
type cache int

func detectCache() cache {
	if l3 := cpuid.CPU.Cache.L3; l3 > 0 {
		return cache(l3)
	}
	return 32 << 20
}

// overflows reports whether a call that touches so many bytes should write past
// the cache. That spares reading the output first, but leaves it cold.
func (c cache) overflows(bytes int) bool { return bytes >= int(c)+int(c)/2 }

// fills is overflows for a call that scatters its writes, and so waits longer for
// each line that it has to read first.
func (c cache) fills(bytes int) bool { return bytes >= int(c) }

// beforeLine counts the elements of s that come before its first whole cache line.
func beforeLine[T any](s []T) int {
	data := unsafe.SliceData(s)
	return min(len(s), int(-uintptr(unsafe.Pointer(data))%lineBytes/unsafe.Sizeof(*data)))
}

// streams reports whether an elementwise call should write past the cache. One
// that overwrites an input has read those lines anyway.
func (c cache) streams(call *kernelapi.Call) bool {
	out := call.Out[0].Data
	bytes := len(out)
	for i := range call.In {
		in := call.In[i].Data
		if unsafe.SliceData(in) == unsafe.SliceData(out) {
			return false
		}
		bytes += len(in)
	}
	return c.overflows(bytes)
}

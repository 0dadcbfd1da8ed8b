package scratch

import (
	"testing"
	"unsafe"
)

func TestLastingIsAlignedAndWhole(t *testing.T) {
	for _, n := range []int{1, 1000, 3 << 20} {
		buffer := Lasting[float32](n)
		if address := uintptr(unsafe.Pointer(&buffer[0])); len(buffer) != n || address%64 != 0 {
			t.Errorf("got %d elements at %#x, want %d on a cache line", len(buffer), address, n)
		}
	}
}

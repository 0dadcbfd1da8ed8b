package arena

import (
	"math"
	"unsafe"

	"golang.org/x/sys/windows"
)

// memoryLimit returns the memory of the machine, or 0 if unknown.
func memoryLimit() uint64 {
	var status struct { // MEMORYSTATUSEX
		length, load  uint32
		totalPhysical uint64
		_             [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	proc := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	_, _, _ = proc.Call(uintptr(unsafe.Pointer(&status))) // A failure leaves the total at 0.
	return status.totalPhysical
}

func freeAddressSpace() uint64 { return math.MaxUint64 }

func threadReserve() uint64 { return 0 }

package arena

import (
	"math"

	"golang.org/x/sys/unix"
)

// memoryLimit returns the memory of the machine, or 0 if unknown.
func memoryLimit() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return size
}

func freeAddressSpace() uint64 { return math.MaxUint64 }

func threadReserve() uint64 { return 0 }

package arena

import (
	"fmt"
	"math"

	"github.com/opkit/opkit/internal/memory/shm"
)

const (
	// A region has room for twice the budget, and spare room on top, since blocks
	// never move and leave gaps. A gap takes only address space.
	sparePerByte = 64
	maxSpare     = maxRegion / 128
	regionSlack  = 8 * chunk
	minRegion    = 8 * chunk
	maxRegion    = min(1<<42, math.MaxInt/2+1)

	// assumedMemory stands in when the system will not say how much it has.
	assumedMemory = 4 << 30
)

func defaultBudget() int {
	memory := memoryLimit()
	if memory == 0 {
		memory = assumedMemory
	}
	return int(min(memory/2, maxRegion))
}

// CheckScratch refuses working memory, outside any budget, that could end the process: Go cannot recover from a
// failed allocation. It reads a few files.
func CheckScratch(size int) error {
	if most := min(uint64(defaultBudget())/4, freeAddressSpace()/4); uint64(size) > most {
		return fmt.Errorf("out of working memory: the call needs %s at once, and the limit is %s; split its tensors", formatSize(size), formatSize(int(most)))
	}
	return nil
}

// CheckRoomForPlugins refuses plugins to a host whose address space is too small
// for the threads that serving them takes: a thread that cannot start ends the process.
func CheckRoomForPlugins() error {
	if need, free := threadReserve(), freeAddressSpace(); need > free {
		return fmt.Errorf("ulimit -v leaves %s, and a host built with cgo needs %s for the threads that serve plugins; "+
			"raise the limit, set MALLOC_ARENA_MAX=1, or build with CGO_ENABLED=0", formatSize(int(free)), formatSize(int(need)))
	}
	return nil
}

// regionSize returns how much to map for the budget, given the free address space
// and the part of it that threads are likely to take.
func regionSize(budget int, free, reserve uint64) int {
	spare := min(uint64(min(budget, maxSpare/sparePerByte)*sparePerByte), free/64)
	size := min(2*uint64(roundUp(min(budget, maxRegion), chunk))+regionSlack+spare, maxRegion)
	// Go's heap and threads need address space too, and die without it.
	share := min(free/5*2, max((free-min(reserve, free))/2, free/10))
	return max(roundDown(int(min(size, share)), chunk), minRegion)
}

// mapRegion maps a region for the budget, or as much of one as the system
// allows, and returns the budget that it can serve.
func mapRegion(budget int) (*shm.Region, int, error) {
	size := regionSize(budget, freeAddressSpace(), threadReserve())
	for {
		region, err := shm.Create(size)
		if err == nil {
			// A region that had to shrink gives up some of its room for gaps.
			return region, min(budget, size/4*3), nil
		}
		if size = roundDown(size/2, chunk); size < minRegion {
			return nil, 0, err
		}
	}
}

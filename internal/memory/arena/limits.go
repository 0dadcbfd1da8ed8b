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
	minRegion    = 2 * regionSlack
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

// mapRegion maps a region for the budget, or as much of one as the system
// allows, and returns the budget that it can serve.
func mapRegion(budget int) (*shm.Region, int, error) {
	free := freeAddressSpace()
	spare := int(min(uint64(min(budget, maxSpare/sparePerByte)*sparePerByte), free/64))
	size := min(2*roundUp(min(budget, maxRegion/2), chunk)+regionSlack+roundDown(spare, chunk), maxRegion)
	// Go's heap and threads need address space too, and die without it.
	if share := free / 5 * 2; share < uint64(size) {
		size = max(roundDown(int(share), chunk), minRegion)
	}
	for {
		region, err := shm.Create(size)
		if err == nil {
			// A region that had to shrink gives up some of its room for gaps.
			return region, min(budget, (size-regionSlack)/4*3), nil
		}
		if size = roundDown(size/2, chunk); size < minRegion {
			return nil, 0, err
		}
	}
}

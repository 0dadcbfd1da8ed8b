package transport

import (
	"math"
	"slices"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/internal/standard"
)

// crossingCost is how much more work it takes to repay a crossing than through the mailbox. A call by gRPC takes some
// 250 times as long if it is small, and longer if it wakes several threads. Meanwhile the host would use all of its own.
func crossingCost(level Level, threads int) int {
	switch level {
	case Shared:
		return 512 * threads
	case Inline:
		return 1024 * threads
	default:
		return 1
	}
}

// InlineWork is the least work that repays sending so many bytes inline. A byte
// takes about as long as one thread of the host needs for a multiply-add.
func InlineWork(bytes, threads int) int { return cappedProduct(bytes, 2*max(threads, 1)) }

// assumedLevel is the one whose cost the plugin's MinWorks allow for.
func (c *Client) assumedLevel(m *pb.StartResponse) Level {
	switch level := m.GetMinWorkLevel(); {
	case level >= pb.Level_LEVEL_INLINE && level <= pb.Level_LEVEL_MAILBOX:
		return Level(level)
	case slices.Contains(c.offered, pb.Level_LEVEL_MAILBOX) && c.level != Mailbox:
		return Shared
	}
	return Mailbox
}

// raiseMinWork changes each MinWork from what repays the assumed level to what repays the one in use.
func raiseMinWork(kernels []engine.Kernel, assumed, level Level, threads int) {
	if level >= assumed {
		return
	}
	memoryBound := map[string]bool{} // ops whose work is the size of a tensor, so that no call reaches InlineWork
	if level == Inline && assumed == Mailbox {
		for name, op := range standard.Ops() {
			memoryBound[name] = op.Work == nil
		}
	}
	for i := range kernels {
		if k := &kernels[i]; k.MinWork > 0 && memoryBound[k.Op] {
			k.MinWork = math.MaxInt
		} else {
			k.MinWork = cappedProduct(k.MinWork, crossingCost(level, threads)/crossingCost(assumed, threads))
		}
	}
}

func cappedProduct(a, b int) int {
	if a > math.MaxInt/b {
		return math.MaxInt
	}
	return a * b
}

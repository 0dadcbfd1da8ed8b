package transport

import (
	"math"
	"testing"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

func TestMinWorkIsRaisedFromTheLevelThatItAssumes(t *testing.T) {
	all := []pb.Level{pb.Level_LEVEL_MAILBOX, pb.Level_LEVEL_SHARED, pb.Level_LEVEL_INLINE}
	for name, test := range map[string]struct {
		offered    []pb.Level
		says       pb.Level
		level      Level
		from, want int
	}{
		"Python":                     {all[1:], pb.Level_LEVEL_SHARED, Shared, 100, 100},
		"Python, inline":             {all[2:], pb.Level_LEVEL_SHARED, Inline, 100, 200},
		"released Python":            {all, 0, Shared, 100, 100},
		"released Go":                {all, 0, Mailbox, 100, 100},
		"released Go, on macOS":      {all[1:], 0, Shared, 100, 51200},
		"Go, with another mailbox":   {all, pb.Level_LEVEL_MAILBOX, Shared, 100, 51200},
		"a minimum that is too high": {all[1:], 0, Shared, math.MaxInt / 2, math.MaxInt},
	} {
		c, kernels := &Client{offered: test.offered, level: test.level}, []engine.Kernel{{Op: "add", MinWork: test.from}}
		raiseMinWork(kernels, c.assumedLevel(&pb.StartResponse{MinWorkLevel: test.says}), test.level, 1)
		if kernels[0].MinWork != test.want {
			t.Errorf("%s: got %d; want %d", name, kernels[0].MinWork, test.want)
		}
	}
}

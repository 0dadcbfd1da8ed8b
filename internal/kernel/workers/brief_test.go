package workers

import (
	"testing"
	"time"
)

func TestABriefLoopWakesHelpersOnlyInABurst(t *testing.T) {
	for _, burst := range []bool{false, true} {
		p := newPool(t, 4)
		ended := -time.Hour
		if burst {
			ended = time.Hour // however long this test is held up
		}
		p.helpers.briefEnded.Store(int64(ended))
		if !covers(p, Loop{N: 64, Grain: 8, Brief: true}) {
			t.Error("the loop was not covered")
		}
		if woke := p.helpers.started.Load() > 0; woke != burst {
			t.Errorf("in a burst: %t; woke helpers: %t", burst, woke)
		}
	}
}

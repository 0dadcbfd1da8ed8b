package conv

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBoxesCoverTheOutputOnce(t *testing.T) {
	s := sampler{rand.New(rand.NewPCG(1, 2))}
	for range 300 {
		out := images{count: s.size(2), channels: s.size(7), height: s.size(4), width: s.size(5)}
		tune := tuning{s.size(2), s.size(3), s.size(4), s.size(3), s.size(9), s.size(8), s.size(6) - 1, s.size(3), s.size(2), s.size(16)}
		threads := s.size(6)
		p, whole, visits := newPlan(out, tune, threads), view{steps: out.steps()}, make([]int, out.len())
		for task := range p.tasks() {
			b := p.box(task)
			b.eachStretch(out.width, func(image, row, pixels int) {
				for i := range pixels * b.channels.len {
					visits[whole.index(image, row, b.cols.first+i/b.channels.len, b.channels.first+i%b.channels.len)]++
				}
			})
			if b.pixels() == 0 || b.rows.first%tune.rowUnit+b.cols.first%tune.colUnit+b.channels.first%tune.channelUnit != 0 {
				t.Fatalf("%+v with %+v on %d threads has the box %+v", out, tune, threads, b)
			}
		}
		if slices.Min(visits) != 1 || slices.Max(visits) != 1 {
			t.Fatalf("%+v with %+v on %d threads is not covered once", out, tune, threads)
		}
	}
}

func TestLayersHaveWorkForManyThreads(t *testing.T) {
	const threads = 64
	tune := tuning{1, evenPixels, panelWidth, 1, leastDirectPixels, directChannels, leastShare, 1, 4, 512}
	for _, out := range []images{{1, 64, 56, 56, false, false}, {1, 2048, 7, 7, false, false}, {1, 32, 1, 30000, false, false}} {
		if p := newPlan(out, tune, threads); p.tasks()/p.grain < threads {
			t.Errorf("%+v has %d tasks in pieces of %d", out, p.tasks(), p.grain)
		}
	}
}

package plan

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSpaceNeverOverlapsAndMergesWhatIsFreed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s space
		var live []*region
		for range rapid.IntRange(1, 200).Draw(t, "turns") {
			if len(live) > 0 && rapid.Bool().Draw(t, "free") {
				i := rapid.IntRange(0, len(live)-1).Draw(t, "which")
				s.free(live[i])
				live = slices.Delete(live, i, i+1)
				continue
			}
			size := rapid.IntRange(0, 5000).Draw(t, "size")
			r := s.take(size)
			if r.size < size || r.offset%64 != 0 || r.offset+r.size > s.size || slices.ContainsFunc(live, func(other *region) bool {
				return max(r.offset, other.offset) < min(r.offset+r.size, other.offset+other.size)
			}) {
				t.Fatalf("%d bytes got [%d, +%d) of %d", size, r.offset, r.size, s.size)
			}
			live = append(live, r)
		}
		for _, r := range live {
			s.free(r)
		}
		if whole := s.size; s.take(whole).offset != 0 || s.size != whole {
			t.Fatalf("with everything freed, %d bytes do not fit in as many", whole)
		}
	})
}

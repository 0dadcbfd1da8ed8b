package record

import (
	"strings"

	"github.com/opkit/opkit/internal/format/callfile"
)

const (
	mostBytes = 2 << 20
	// mostPerOp keeps an op whose shapes or attributes never repeat from crowding out the rest.
	mostPerOp   = 1000
	longestCall = 16 << 10
	countBytes  = len("18446744073709551615 \n")
)

// tally counts calls, in bounded memory.
type tally struct {
	counts map[string]uint64
	perOp  map[string]int
	bytes  int
}

// add reports whether the call is newly listed. One that there is no room for is counted among the others.
func (t *tally) add(call string, times uint64) (listed bool) {
	if t.counts == nil {
		t.counts, t.perOp = map[string]uint64{}, map[string]int{}
	}
	if _, known := t.counts[call]; !known {
		op, _, _ := strings.Cut(call, " ")
		size := len(call) + countBytes
		if listed = t.perOp[op] < mostPerOp && size <= longestCall && t.bytes+size <= mostBytes; listed {
			t.perOp[op]++
			t.bytes += size
		} else {
			call = callfile.Others
		}
	}
	t.counts[call] += times
	return listed
}

// take returns the counts of some calls, and leaves those at 0.
func (t *tally) take(calls []string) map[string]uint64 {
	if len(calls) == 0 {
		return nil
	}
	taken := make(map[string]uint64, len(calls))
	for _, call := range calls {
		taken[call], t.counts[call] = t.counts[call], 0
	}
	return taken
}

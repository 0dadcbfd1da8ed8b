package conform

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/kernel/engine"
)

// none is the overwrites of a run whose outputs have memory of their own.
const none = -1

// variant is one way to run a case.
type variant struct {
	threads    int
	guarded    bool // on no-access pages, if the backend offers them
	misaligned bool
	constant   bool // the inputs are a Program's constants
	packed     bool // the same, for a kernel with a Pack function, which is called first
	poison     byte // what the outputs hold at first
	overwrites int  // the input whose memory is the first output's, or none
}

func (v variant) String() string {
	text := "1 thread"
	if v.threads != 1 {
		text = fmt.Sprint(v.threads, " threads")
	}
	if v.misaligned {
		text += ", misaligned"
	}
	if v.overwrites != none {
		text += ", in place"
	}
	if v.constant {
		text += ", constant inputs"
	}
	if v.packed {
		text += ", constant inputs packed ahead"
	}
	return text
}

// variants lists the runs of a case. The first is the plainest.
func variants(c *cases.Case, kernel *engine.Kernel) []variant {
	all := []variant{
		{threads: 1, guarded: true, poison: 0xa5, overwrites: none},
		{threads: 3, guarded: true, constant: !c.Op.InPlace, poison: 0x5a, overwrites: none},
		{threads: MostThreads, misaligned: true, packed: kernel.Packs && !c.Op.InPlace, poison: 0xff, overwrites: none},
	}
	if c.Op.InPlace {
		for i := range all {
			all[i].overwrites = 0
		}
		return all
	}
	if kernel.BatchOnly {
		return all // no output of a batch overlaps an input
	}
	for i, t := range c.In {
		if c.Op.Elementwise && len(t.Data) > 0 && !c.Op.InputAt(i).MetaOnly && t.DType == c.Out[0].DType && slices.Equal(t.Dims, c.Out[0].Dims) {
			all = append(all, variant{threads: 2, overwrites: i})
		}
	}
	return all
}

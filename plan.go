package opkit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Plan says how a Program runs for one set of input shapes. It prints as a table.
type Plan struct {
	Steps     []PlanStep
	Workspace int // bytes, for all the intermediate values
	// Outputs describes the outputs, as far as they are known.
	Outputs []meta.Tensor
	// Incomplete says that the steps after these depend on the data. Profile gives them all.
	Incomplete bool
}

// PlanStep is one kernel call. In a loop, it stands for that call in every turn.
type PlanStep struct {
	Op, Backend string
	Stretch     int // the number of its batch, from 1: steps with the same number share a crossing
	In, Out     []meta.Tensor
	Attrs       meta.Attrs    // those that are not at their default
	Time        time.Duration // set by Profile
	Label       string        // as given to the Builder
	Reason      string        // why it is not on the backend of the highest priority, if it is not
	Precision   attr.DataType // what its kernel may round its inputs to, or 0: see WithPrecision
}

func (p Plan) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	var total time.Duration
	byOp := map[string]time.Duration{}
	for _, s := range p.Steps {
		total, byOp[s.Op] = total+s.Time, byOp[s.Op]+s.Time
	}
	for _, s := range p.Steps {
		fmt.Fprintf(table, "%d\t%s\t", s.Stretch, s.Backend)
		if total > 0 {
			fmt.Fprintf(table, "%v\t", s.Time.Round(100*time.Nanosecond))
		}
		fmt.Fprintf(table, "%s\t%s\n", s.Op, s.signature())
	}
	if p.Incomplete {
		fmt.Fprintln(table, "further steps depend on the data")
	}
	fmt.Fprintf(table, "%d steps; %d bytes of workspace\n", len(p.Steps), p.Workspace)
	if total > 0 {
		for _, op := range slices.SortedFunc(maps.Keys(byOp), func(a, b string) int { return int(byOp[b] - byOp[a]) }) {
			fmt.Fprintf(table, "%s\t%v\t%.1f%%\n", op, byOp[op].Round(time.Microsecond), 100*byOp[op].Seconds()/total.Seconds())
		}
	}
	_ = table.Flush() // a Builder cannot fail
	return text.String()
}

func (s *PlanStep) signature() string {
	var words []string
	for _, m := range s.In {
		words = append(words, m.String())
	}
	for _, a := range s.Attrs {
		words = append(words, a.Name+"="+a.Value.String())
	}
	words = append(words, "->")
	for _, m := range s.Out {
		words = append(words, m.String())
	}
	if s.Precision != 0 {
		words = append(words, "at", s.Precision.String(), "precision")
	}
	return strings.Join(words, " ")
}

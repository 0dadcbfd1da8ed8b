package kerneltest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/format/callfile"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/meta"
)

// recording has a key for each op that a host called. Those that the backend
// has standard kernels for have their calls as cases, the smallest first.
type recording map[string][]*cases.Case

func readRecording(text []byte, d *engine.Description) (recording, error) {
	calls, err := callfile.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the calls: %w", err)
	}
	r, ops, seen := recording{}, d.Definitions(), map[string]bool{}
	for call := range callfile.All(calls) {
		if call.Op == callfile.Others || seen[call.String()] {
			continue
		}
		seen[call.String()] = true
		if !slices.ContainsFunc(d.Kernels, func(k engine.Kernel) bool { return k.Op == call.Op && k.Standard }) || ops[call.Op] == nil {
			r[call.Op] = nil
			continue
		}
		c, err := cases.Recorded(ops[call.Op], call.Args)
		if err != nil {
			return nil, fmt.Errorf("the calls: line %d: %w", call.Line, err)
		}
		r[call.Op] = append(r[call.Op], c)
	}
	for _, all := range r {
		slices.SortStableFunc(all, func(a, b *cases.Case) int { return cmp.Compare(a.Work, b.Work) })
	}
	return r, nil
}

func (r recording) reaches(k *engine.Kernel) bool {
	all, called := r[k.Op]
	return called && !k.Standard || slices.ContainsFunc(all, func(c *cases.Case) bool { return c.Reaches(k.DType, k.Layout) })
}

func (r recording) casesOf(op *meta.Op, k *engine.Kernel) ([]*cases.Case, error) {
	return slices.DeleteFunc(slices.Clone(r[op.Name]), func(c *cases.Case) bool { return !c.Reaches(k.DType, k.Layout) }), nil
}

// mismatch says what was called, for a backend that has none of it.
func (r recording) mismatch(d *engine.Description) error {
	var called []string
	for _, op := range slices.Sorted(maps.Keys(r)) {
		if r[op] == nil {
			called = append(called, op)
		}
		for _, c := range r[op] {
			if key := fmt.Sprintf("%s for %v %v", op, c.KeyDType, c.KeyLayout); !slices.Contains(called, key) {
				called = append(called, key)
			}
		}
	}
	return fmt.Errorf("no call matches a kernel of backend %s; the calls are of %s", d.Name, plain(cmp.Or(strings.Join(called, ", "), "no op")))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/format/callfile"
	"github.com/opkit/opkit/registry"
)

// callTimer times recorded calls with and without a backend.
type callTimer struct {
	rivals
	kernels []registry.Key // the backend's
	seed    uint64
	limit   time.Duration    // of one timing
	timings map[timed]timing // many fused calls have the same parts
}

type timed struct{ call, pin string }

// untimedError says why a call is left out of the comparison.
type untimedError struct{ error }

// errNotTaken says that the backend has no kernel for a call, or declines it.
var errNotTaken = errors.New("the backend does not take the call")

func newCallTimer(r rivals, seed uint64, calls []callfile.Call) *callTimer {
	return &callTimer{
		rivals: r, seed: seed, timings: map[timed]timing{},
		kernels: slices.DeleteFunc(r.candidate.Kernels(), func(k registry.Key) bool { return k.Backend != r.name }),
		limit:   min(comparisonTime, callsBenchTime/time.Duration(max(len(calls), 1))),
	}
}

func (t *callTimer) compare(ctx context.Context, call *callfile.Call) (comparedCall, error) {
	if call.Op == callfile.Others {
		return comparedCall{}, untimedError{errors.New("the recording had no room for these calls")}
	}
	now, err := t.time(ctx, t.present, "", call)
	if err != nil {
		return comparedCall{}, err
	}
	row := comparedCall{Call: call.String(), Count: call.Count, PresentBackend: now.Backend, PresentNS: now.MedianNS}
	row.CandidateNS, row.Takes, err = t.withCandidate(ctx, call)
	_, takesWhole := t.timings[timed{row.Call, t.name}]
	row.InParts = len(row.Takes) > 0 && !takesWhole
	if len(row.Takes) == 0 {
		row.CandidateNS, row.Takes = row.PresentNS, []string{}
	}
	return row, err
}

// withCandidate returns the time of a call where the backend gets all that it can, and the ops that those are. As in a
// Program, a fused call is taken apart if the backend has one of the parts but not the whole.
func (t *callTimer) withCandidate(ctx context.Context, call *callfile.Call) (ns float64, takes []string, err error) {
	if whole, err := t.time(ctx, t.candidate, t.name, call); !errors.Is(err, errNotTaken) {
		return whole.MedianNS, []string{call.Op}, err
	}
	var left []*callfile.Call
	for i := range call.Parts {
		partNS, ops, err := t.withCandidate(ctx, &call.Parts[i])
		if err != nil {
			return 0, nil, err
		} else if ns, takes = ns+partNS, append(takes, ops...); ops == nil {
			left = append(left, &call.Parts[i])
		}
	}
	for i := 0; i < len(left) && takes != nil && err == nil; i++ {
		var part timing
		part, err = t.time(ctx, t.present, "", left[i])
		ns += part.MedianNS
	}
	slices.Sort(takes)
	return ns, slices.Compact(takes), err
}

func (t *callTimer) time(ctx context.Context, rt *opkit.Runtime, pin string, call *callfile.Call) (timing, error) {
	key := timed{call.String(), pin}
	if known, ok := t.timings[key]; ok {
		return known, nil
	}
	op, err := rt.Op(call.Op)
	if err != nil { // such as an op that the recording host defined
		return timing{}, untimedError{err}
	}
	c, err := cases.Recorded(op, call.Args)
	if err != nil {
		return timing{}, fmt.Errorf("line %d: %w", call.Line, err)
	}
	if pin != "" && !slices.ContainsFunc(t.kernels, func(k registry.Key) bool { return k.Op == op.Name && c.Reaches(k.DType, k.Layout) }) {
		return timing{}, errNotTaken
	}
	loaded, err := loadCase(rt, c, t.seed)
	defer loaded.release()
	if err != nil {
		return timing{}, untimedError{err}
	}
	took, err := loaded.measure(ctx, pin, t.limit)
	if pin != "" && errors.Is(err, opkit.ErrNotFound) && !loaded.hasConstants() { // the kernel may serve only within a batch
		took, err = loaded.measureInProgram(ctx, pin, t.limit)
	}
	switch {
	case err == nil:
		t.timings[key] = took
	case pin != "" && errors.Is(err, opkit.ErrNotFound):
		err = errNotTaken
	case pin == "" && ctx.Err() == nil: // as when the op refuses the values that were drawn
		err = untimedError{err}
	default:
		err = fmt.Errorf("line %d: %w", call.Line, err)
	}
	return took, err
}

// loadCase puts the inputs of a case in a Runtime. Release them even if it fails.
func loadCase(rt *opkit.Runtime, c *cases.Case, seed uint64) (*loadedCall, error) {
	loaded, room := &loadedCall{rt: rt, op: c.Op, attrs: []opkit.Arg{opkit.Attrs(c.Given)}}, rt.Stats().Memory.Budget/2
	for _, in := range c.In {
		if room -= cases.Size(&in.Tensor); room < 0 { // they are drawn in Go's heap, outside the budget
			return loaded, errors.New("its inputs take more than half of the memory budget")
		}
	}
	for i, in := range c.Fill(seed).In {
		if !in.Present() {
			continue
		}
		t, err := rt.NewTensor(in.Tensor, func(data []byte) error { copy(data, in.Data); return nil })
		if err != nil {
			return loaded, err
		}
		loaded.inputs = append(loaded.inputs, loadedInput{c.Op.InputAt(i).Name, t, slices.Contains(c.Constants, i)})
	}
	return loaded, nil
}

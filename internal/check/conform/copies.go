package conform

import (
	"context"
	"errors"
	"slices"

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/kernelapi"
)

// A compiler may find a batch of one step not worth its while. The cases of its
// BatchOnly kernels then run as batches of several copies of the step.
const mostCopies, mostCopiedBytes = 16, 256 << 20

// mayLengthen reports whether err may come of the batch being short, and there is room for twice the copies.
func (s *session) mayLengthen(ctx context.Context, v variant, err error) bool {
	kernel := &s.described.Kernels[s.kernel]
	if !kernel.BatchOnly || v.overwrites != none || len(s.c.Out) == 0 || s.copies() == mostCopies || !errors.As(err, new(*engine.DeclinedError)) {
		return false
	}
	room := mostCopiedBytes / (2 * s.copies())
	for i := range s.c.Out {
		if room -= cases.Size(&s.c.Out[i]); room < 0 {
			return false
		}
	}
	probe := &engine.Request{Steps: []engine.Step{s.stepOf(&node{Case: s.c, kernel: s.kernel})}, Probe: true}
	fault, err := s.await(ctx, func(ctx context.Context) error { return s.runner.Run(ctx, probe) })
	return fault == "" && err == nil
}

func (s *session) copies() int { return 1 << s.doublings }

// batchOfCopies shares the step's outputs among copies of it, which all read the same inputs.
func (s *session) batchOfCopies(step engine.Step) (steps []engine.Step, _ *engine.Batch) {
	in, last := step.Call.In, len(step.Call.In)
	reads := make([]int, len(in))
	for i := range in {
		if in[i].Present() && !s.c.Op.InputAt(i).MetaOnly {
			reads[i] = i + 1
		}
	}
	wiring := engine.Wiring[int]{Fixed: func(id int) bool { return in[id-1].Constant != 0 }, Needed: func(int) bool { return true }}
	for out := range slices.Chunk(step.Call.Out, len(s.c.Out)) {
		var writes []int
		for range out {
			last++
			writes = append(writes, last)
		}
		steps = append(steps, engine.Step{Kernel: step.Kernel, Call: kernelapi.Call{Op: step.Call.Op, In: slices.Clone(in), Out: out, Attrs: step.Call.Attrs}})
		wiring.Reads, wiring.Writes = append(wiring.Reads, reads), append(wiring.Writes, writes)
	}
	return steps, wiring.Batch(0, steps)
}

package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/memory/tensor"
	"github.com/opkit/opkit/meta"
)

// Call runs an op. With byName, a custom op wins over a standard one of the same name.
func (r *Run) Call(ctx context.Context, op string, byName bool) ([]*tensor.Tensor, error) {
	r.op, r.byName = op, byName
	err := r.persist(ctx, func() error {
		c := r.remembered()
		if c == nil {
			var err error
			if c, err = r.resolveCall(ctx); err != nil {
				return err
			}
		}
		return r.attemptCall(ctx, c)
	})
	if err != nil {
		r.markTargets(r.Into, err)
		return nil, err
	}
	if len(r.out) == 0 {
		return r.Into, nil
	}
	return r.out, nil
}

// attemptCall leaves the outputs in r.out, unless they are the targets.
func (r *Run) attemptCall(ctx context.Context, c *resolvedCall) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%s: %w", r.op, err)
	}
	if c.op.InPlace && len(r.Into) == 0 {
		r.Into = append(r.Into, r.In[c.first])
	}
	if c.brief && r.hooks == nil {
		if tried, err := r.attemptBriefly(ctx, c); tried {
			return err
		}
	}
	for i, t := range r.In {
		if err := r.holdInput(t, c.specs[i]); err != nil {
			return r.blame(c.specs[i].Name, err)
		}
	}
	if c.op.View {
		return r.view(c)
	}
	if err := r.checkTargets(ctx, c); err != nil {
		return err
	}
	if err := r.yield(&c.Plan); err != nil {
		return err
	}
	if c.served != nil {
		return r.serve(ctx, c)
	}
	out := r.Into
	if len(out) == 0 {
		if err := r.makeResults(ctx, c); err != nil {
			return err
		}
		out = r.out
	}
	if err := r.execute(ctx, &c.Plan, c.requests, r.In, out); err != nil {
		r.discardResults()
		return err
	}
	for i, t := range r.Into {
		t.MarkWhole()
		t.Relabel(&c.Results[i].Tensor, c.Results[i].Prefer)
	}
	return nil
}

// attemptBriefly runs a small call into a target, from a slot instead of under holds. It reports
// false, having done nothing, at any doubt about the tensors.
func (r *Run) attemptBriefly(ctx context.Context, c *resolvedCall) (tried bool, err error) {
	heap := r.host.Heap
	slot := heap.Slot(r.shard)
	if len(r.Into) != 1 || !slot.Enter() {
		return false, nil
	}
	dst, want := r.Into[0], &c.Results[0]
	dst.Join()
	plain := dst.Sound(heap) && dst.Pristine() && fits(dst, &want.Tensor) && !heap.Closed()
	for _, t := range r.In {
		if t != nil {
			t.Join()
			plain = plain && t.Sound(heap) && (!t.Shares(dst) || t == dst && c.op.Elementwise)
		}
	}
	if plain {
		if err = r.execute(ctx, &c.Plan, c.requests, r.In, r.Into); err == nil {
			dst.Relabel(&want.Tensor, want.Prefer)
		}
	}
	slot.Leave()
	return plain, err
}

func fits(target *tensor.Tensor, output *meta.Tensor) bool {
	return target.Meta().DType == output.DType && (output.UnknownRank || slices.Equal(target.Meta().Dims, output.Dims))
}

func (r *Run) hold(t *tensor.Tensor) error {
	if err := t.AliveIn(r.host.Heap); err != nil {
		return err
	}
	return r.holds.Add(t)
}

func (r *Run) holdInput(t *tensor.Tensor, spec *meta.Input) error {
	if t == nil {
		return nil
	}
	if err := r.hold(t); err != nil || spec.MetaOnly {
		return err
	}
	return t.Whole()
}

// blame returns err as one about an argument of the call.
func (r *Run) blame(arg string, err error) error { return (&meta.Op{Name: r.op}).Blame(arg, err) }

func (r *Run) invalidf(arg, format string, args ...any) error {
	return r.blame(arg, meta.Invalidf("", format, args...))
}

func (r *Run) view(c *resolvedCall) error {
	if len(r.Into) > 0 {
		return r.invalidf("Into", "the output shares its input's memory, so it takes no target")
	}
	view, err := r.In[c.first].View(0, &c.out[0].Tensor)
	if err == nil {
		r.out = append(r.out, view)
	}
	return err
}

// checkTargets holds the targets, and sees that they can take the outputs.
func (r *Run) checkTargets(ctx context.Context, c *resolvedCall) error {
	if len(r.Into) > 0 && len(r.Into) != len(c.out) {
		return r.invalidf("Into", "got %d targets for %d outputs", len(r.Into), len(c.out))
	}
	for i, dst := range r.Into {
		if err := r.hold(dst); err != nil {
			return r.blame("Into", err)
		}
		if !fits(dst, &c.out[i].Tensor) {
			return r.invalidf("Into", "the target is %v, but the output is %v", *dst.Meta(), c.out[i].Tensor)
		}
		for j, t := range r.In {
			if !dst.Shares(t) || c.specs[j].MetaOnly {
				continue
			}
			if r.overwrites = true; (!c.op.InPlace || j != c.first || t != dst) && (!c.op.Elementwise || !t.Coincides(dst)) {
				return r.invalidf("Into", "the target shares memory with %s; only an elementwise op may overwrite an input, and only one of the same shape", c.specs[j].Name)
			}
		}
		if !dst.Pristine() {
			if err := dst.AwaitWritable(ctx); err != nil {
				return fmt.Errorf("%s: Into: %w", r.op, err)
			}
		}
	}
	if len(r.Into) > 1 && !tensor.Apart(r.Into, nil) {
		return r.invalidf("Into", "two targets share memory")
	}
	return nil
}

// makeResults fills r.out with new tensors.
func (r *Run) makeResults(ctx context.Context, c *resolvedCall) error {
	for i := range c.Results {
		t, err := r.host.Heap.New(ctx, &c.Results[i].Tensor, c.Results[i].Prefer)
		if err == nil {
			r.out = append(r.out, t)
			err = r.holds.Add(t)
		}
		if err != nil {
			r.discardResults()
			return fmt.Errorf("%s: making the output %v: %w", r.op, c.Results[i].Tensor, err)
		}
	}
	return nil
}

func (r *Run) discardResults() {
	releaseAll(r.out)
	r.out = emptied(r.out)
}

// serve hands the call to a Service. The plan has only the casts of its inputs.
func (r *Run) serve(ctx context.Context, c *resolvedCall) error {
	err := r.makeResults(ctx, c)
	if err == nil {
		err = r.execute(ctx, &c.Plan, c.requests, r.In, r.out)
	}
	casts, s := slices.Clone(r.out), c.served
	defer releaseAll(casts)
	if r.out, r.wrote = emptied(r.out), false; err != nil {
		return err
	}
	in := make([]*tensor.Tensor, len(s.In))
	for i, id := range s.In {
		in[i] = tensorOf(&c.Buffers[id], r.In, casts)
	}
	if s.Seeded {
		s.Call.Attrs.Set("seed", attr.Of(r.seed(0)))
	}
	start := time.Now()
	out, err := s.Route.Serve(ctx, in, s.Call.Attrs, slices.Clone(r.Into))
	if r.count(s, time.Since(start), err); err != nil {
		return &finalError{fmt.Errorf("%s: %w", r.op, err)}
	}
	for _, t := range out {
		t.MarkWhole()
	}
	r.out = append(r.out, out...)
	return nil
}

package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/meta"
)

// Exporters reshape between two transposes, by shapes that only a plan knows. So the planner remembers
// where the elements of each transposed buffer came from, and joins a row of transposes into one, or none.

// A shuffle lists the elements of a source buffer in another order: by nested loops, the outermost first.
type shuffle struct {
	source resolve.BufferID
	loops  []loop
}

type loop struct{ count, stride int }

// transposed returns the shuffle that a transpose makes of s, when that has these dims. It fails
// if an axis takes part of a loop that does not divide evenly.
func (s shuffle) transposed(dims, perm []int) (shuffle, bool) {
	var axes [attr.MaxRank][]loop
	rest := slices.Clone(s.loops)
	for i, dim := range dims {
		for dim > 1 {
			outer := &rest[0]
			taken := min(dim, outer.count)
			if dim%taken != 0 || outer.count%taken != 0 {
				return s, false
			}
			dim, outer.count = dim/taken, outer.count/taken
			if axes[i] = append(axes[i], loop{taken, outer.count * outer.stride}); outer.count == 1 {
				rest = rest[1:]
			}
		}
	}
	result := shuffle{source: s.source}
	for _, axis := range perm {
		for _, inner := range axes[(axis+len(dims))%len(dims)] {
			if last := len(result.loops) - 1; last >= 0 && result.loops[last].stride == inner.count*inner.stride {
				result.loops[last] = loop{result.loops[last].count * inner.count, inner.stride}
			} else {
				result.loops = append(result.loops, inner)
			}
		}
	}
	return result, len(result.loops) <= attr.MaxRank
}

// asTranspose returns the dims to give the source, and the perm.
func (s shuffle) asTranspose() (dims, perm []int) {
	inSource := slices.SortedFunc(slices.Values(s.loops), func(a, b loop) int { return cmp.Compare(b.stride, a.stride) })
	for i, l := range s.loops {
		dims, perm = append(dims, inSource[i].count), append(perm, slices.Index(inSource, l))
	}
	return dims, perm
}

func (p *planner) addTranspose(ctx context.Context, call resolve.Call) ([]resolve.Operand, error) {
	x := call.In[0]
	out, err := p.Add(ctx, call)
	if err != nil || x.Len() == 0 || p.Buffers[out[0].Buffer].Known {
		return out, err
	}
	perm, plain := call.Attrs.Ints("perm"), shuffle{x.Buffer, []loop{{x.Len(), 1}}}
	s, joined := p.shuffles[x.Buffer]
	if joined {
		s, joined = s.transposed(x.Dims, perm)
	}
	if !joined {
		s, _ = plain.transposed(x.Dims, perm)
	}
	switch {
	case len(s.loops) <= 1:
		out[0].Buffer = s.source
		return out, nil
	case joined:
		x.Buffer, x.Constant, x.LoD = s.source, 0, nil
		x.Dims, perm = s.asTranspose()
		call.In, call.Attrs = []resolve.Operand{x}, meta.Attrs{{Name: "perm", Value: attr.Of(attr.Ints(perm...))}}
		direct, err := p.Add(ctx, call)
		if err != nil {
			return nil, err
		}
		out[0].Buffer = direct[0].Buffer
	}
	p.shuffles[out[0].Buffer] = s
	return out, nil
}

// keepsBytes has the ops whose output has the bytes of their first input if it has as many.
var keepsBytes = map[string]bool{"expand": true, "slice": true, "tile": true, "concat": true}

// shareBytes makes the step that has just been added dead, if it would only copy.
func (p *planner) shareBytes(op string, x, out *resolve.Operand) {
	if keepsBytes[op] && x.Size() == out.Size() && x.Size() > 0 {
		out.Buffer = x.Buffer
	}
}

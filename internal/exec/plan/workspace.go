package plan

import (
	"math"
	"math/bits"
	"slices"

	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/meta"
)

// layOutWorkspace gives every intermediate value an offset. Each reuses memory
// that was freed lately, so that few addresses are used and stay cached.
func (p *Plan) layOutWorkspace() error {
	p.Workspace, p.Literals = 0, p.Literals[:0]
	inUse := false
	for id := range p.Buffers {
		if b := &p.Buffers[id]; b.Home == resolve.InWorkspace && p.lastUse[id] != unused {
			if inUse = true; b.Known {
				p.Literals = append(p.Literals, resolve.BufferID(id))
			}
		}
	}
	if !inUse {
		return nil
	}
	var space space
	regions := make([]*region, len(p.Buffers))
	settle := func(id resolve.BufferID, r *region) { regions[id], p.Buffers[id].Index = r, r.offset }
	for _, id := range p.Literals {
		settle(id, space.take(p.Buffers[id].Size))
	}
	for i := range p.Steps {
		s := &p.Steps[i]
		for _, out := range s.Out {
			if b := &p.Buffers[out]; b.Home != resolve.InWorkspace {
				continue
			} else if b.Size > math.MaxInt/2-space.size {
				return meta.Invalidf("", "%s: the values are too large: their size overflows", s.Call.Op)
			}
			if at := slices.IndexFunc(s.In, func(in resolve.BufferID) bool {
				return regions[in] != nil && p.lastUse[in] == i && mayOverwrite(s, in)
			}); at >= 0 {
				settle(out, regions[s.In[at]])
				regions[s.In[at]] = nil
			} else {
				settle(out, space.take(p.Buffers[out].Size))
			}
		}
		for _, ids := range [...][]resolve.BufferID{s.In, s.Out} {
			for _, id := range ids {
				if regions[id] != nil && p.lastUse[id] == i {
					space.free(regions[id])
					regions[id] = nil
				}
			}
		}
	}
	p.Workspace = space.size
	return nil
}

// mayOverwrite reports whether the step can write its output over an input's buffer.
func mayOverwrite(s *resolve.Step, buffer resolve.BufferID) bool {
	if !s.Entry.Op.Elementwise || len(s.Out) != 1 || isCompiled(s) {
		return false
	}
	for i, id := range s.In {
		if in, out := &s.Call.In[i], &s.Call.Out[0]; id == buffer && (in.DType != out.DType || !slices.Equal(in.Dims, out.Dims)) {
			return false
		}
	}
	return true
}

// space hands out ranges of offsets, in constant time.
type space struct {
	size int
	last *region
	// gaps holds free regions by the length of their size in bits, the latest last. Some have since been merged away.
	gaps [bits.UintSize + 1][]*region
}

type region struct {
	offset, size  int
	before, after *region
	free          bool
}

func (s *space) take(size int) *region {
	size = arena.Align(size)
	r := s.findGap(size)
	switch {
	case r != nil:
	case s.last != nil && s.last.free: // growing it takes less than starting after it
		r = s.replace(s.last)
		r.size = max(r.size, size)
	default:
		r = &region{offset: s.size, size: size, before: s.last}
		s.link(r)
	}
	r.free, s.size = false, max(s.size, r.offset+r.size)
	if r.size > size {
		rest := &region{offset: r.offset + size, size: r.size - size, before: r, after: r.after}
		r.size = size
		s.link(rest)
		s.list(rest)
	}
	return r
}

// findGap returns the tightest of the latest few gaps of each class, or nil.
func (s *space) findGap(size int) *region {
	const few = 8
	for class := bits.Len(uint(size)); class < len(s.gaps); class++ {
		gaps, best := s.gaps[class], -1
		for i, seen := len(gaps)-1, 0; i >= 0 && seen < few; i-- {
			if !gaps[i].free {
				gaps, best = slices.Delete(gaps, i, i+1), max(best-1, -1)
			} else if seen++; gaps[i].size >= size && (best < 0 || gaps[i].size < gaps[best].size) {
				best = i
			}
		}
		if s.gaps[class] = gaps; best >= 0 {
			found := gaps[best]
			s.gaps[class] = slices.Delete(gaps, best, best+1)
			return found
		}
	}
	return nil
}

func (s *space) free(r *region) {
	if before := r.before; before != nil && before.free {
		r.offset, r.size, r.before, before.free = before.offset, r.size+before.size, before.before, false
	}
	if after := r.after; after != nil && after.free {
		r.size, r.after, after.free = r.size+after.size, after.after, false
	}
	s.link(r)
	s.list(r)
}

// replace returns a copy of a free region that is in no list of gaps.
func (s *space) replace(r *region) *region {
	r.free = false
	copied := *r
	s.link(&copied)
	return &copied
}

// link makes r's neighbours point to it.
func (s *space) link(r *region) {
	if r.before != nil {
		r.before.after = r
	}
	if r.after != nil {
		r.after.before = r
	} else {
		s.last = r
	}
}

func (s *space) list(r *region) {
	class := bits.Len(uint(r.size))
	r.free, s.gaps[class] = true, append(s.gaps[class], r)
}

package tensor

import "slices"

// Group is a set of tensors that are released together. The zero Group is empty.
type Group struct {
	members map[*Tensor]struct{}
	pruneAt int
}

// Add makes t a member.
func (g *Group) Add(t *Tensor) {
	if g.members == nil {
		g.members = map[*Tensor]struct{}{}
	}
	if len(g.members) > g.pruneAt { // so that a long loop which releases by hand leaves nothing behind
		for member := range g.members {
			if member.released.Load() {
				delete(g.members, member)
			}
		}
		g.pruneAt = 2*len(g.members) + 64
	}
	g.members[t] = struct{}{}
}

// Remove reports whether t was a member.
func (g *Group) Remove(t *Tensor) bool {
	_, was := g.members[t]
	delete(g.members, t)
	return was
}

// ReleaseExcept releases and removes the members that are not among kept.
func (g *Group) ReleaseExcept(kept []*Tensor) {
	kept = slices.DeleteFunc(slices.Clone(kept), func(t *Tensor) bool { return !g.Remove(t) })
	for t := range g.members {
		t.Release()
	}
	clear(g.members)
	for _, t := range kept {
		g.members[t] = struct{}{}
	}
}

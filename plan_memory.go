package opkit

import (
	"math"
	"slices"

	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/meta"
)

// buffer is the memory of an operand and its views.
type buffer struct {
	home bufferHome
	// index is the number of the input, constant or output, or the offset in the workspace.
	index, size int
}

type bufferHome uint8

const (
	inWorkspace bufferHome = iota
	inInput
	inConstant
	inOutput
)

// tenant is a buffer that occupies part of the workspace.
type tenant struct{ buffer, lo, hi int }

// placeBuffers gives every intermediate value an offset in the workspace. Each
// takes the lowest gap that fits, so that few addresses are used and stay cached.
func (p *plan) placeBuffers() error {
	lastUse := make([]int, len(p.buffers))
	for i, s := range p.steps {
		for _, o := range slices.Concat(s.in, s.out) {
			if o != nil {
				lastUse[o.buffer] = i
			}
		}
	}
	for i, o := range p.outputs {
		if b := &p.buffers[o.buffer]; b.home == inWorkspace {
			b.home, b.index = inOutput, i
		}
	}
	var tenants []tenant // by offset
	for i := range p.steps {
		s := &p.steps[i]
		for _, out := range s.out {
			b := &p.buffers[out.buffer]
			if b.home != inWorkspace {
				continue
			}
			at := slices.IndexFunc(tenants, func(t tenant) bool { return lastUse[t.buffer] == i && s.mayOverwrite(t.buffer) })
			if at < 0 {
				if b.size > math.MaxInt/2-p.workspace {
					return meta.Invalidf("", "%s: the Program's values are too large: their size overflows", s.op.Name)
				}
				tenants, at = settle(tenants, b.size)
			}
			tenants[at].buffer, b.index = out.buffer, tenants[at].lo
			p.workspace = max(p.workspace, tenants[at].hi)
		}
		tenants = slices.DeleteFunc(tenants, func(t tenant) bool { return lastUse[t.buffer] == i })
	}
	return nil
}

// settle adds a tenant of the given size, and returns its position.
func settle(tenants []tenant, size int) ([]tenant, int) {
	size = (size + arena.Alignment - 1) &^ (arena.Alignment - 1)
	at, lo := 0, 0
	for ; at < len(tenants) && tenants[at].lo-lo < size; at++ {
		lo = tenants[at].hi
	}
	return slices.Insert(tenants, at, tenant{lo: lo, hi: lo + size}), at
}

// mayOverwrite reports whether the step can write its output over an input's buffer.
func (s *step) mayOverwrite(buffer int) bool {
	if !s.op.Elementwise || len(s.out) != 1 {
		return false
	}
	found := false
	for _, in := range s.in {
		if in != nil && in.buffer == buffer {
			if in.DType != s.out[0].DType || !slices.Equal(in.Dims, s.out[0].Dims) {
				return false
			}
			found = true
		}
	}
	return found
}

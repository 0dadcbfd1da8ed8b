package vector

import "github.com/opkit/opkit/kernelapi"

const gatherLen = 1024

// A gather lays one input of a broadcast out like a stretch of the output.
type gather[T lane] struct {
	dense     bool // the input already lies that way
	offsets   [gatherLen]uint16
	values    [gatherLen]T
	base, len int // what values holds
}

// plan prepares for stretches that span the inner axes and steps of the next.
func (g *gather[T]) plan(walk *kernelapi.Broadcast, input, inner, steps int) {
	g.dense, g.len = true, 0
	for axis := range inner + 1 {
		g.dense = g.dense && walk.Strides[axis][input] != 0
	}
	if g.dense {
		return
	}
	span := 1
	for axis := range inner + 1 {
		dim, stride := walk.Dims[axis], uint16(walk.Strides[axis][input])
		if axis == inner {
			dim = steps
		}
		// Doubling keeps each element from waiting for the one just written.
		for have := 1; have < dim; have *= 2 {
			next := g.offsets[have*span : min(2*have, dim)*span]
			for i, offset := range g.offsets[:len(next)] {
				next[i] = offset + uint16(have)*stride
			}
		}
		span *= dim
	}
}

// read returns the n elements of the stretch that starts at x[base].
func (g *gather[T]) read(x []T, base, n int) []T {
	x = x[base:]
	if g.dense {
		return x[:n]
	}
	values := g.values[:n]
	if base != g.base || n > g.len {
		g.base, g.len = base, n
		for i, offset := range g.offsets[:n] {
			values[i] = x[offset]
		}
	}
	return values
}

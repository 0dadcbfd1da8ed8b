package opkit_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/native"
)

// A sized value has the dims that it will have in the run, of which the Builder knows only some.
type sized struct {
	value
	dims []int
}

// choices answers from a drawn list, so that a graph can be written twice.
type choices []int

func (c *choices) below(n int) int {
	first := (*c)[0]
	*c = append((*c)[1:], first/n+first+1)
	return first % n
}

// moveAxes applies an op that changes the axes of x, or that must follow them when they move.
func moveAxes(n *network, c *choices, x, other sized) sized {
	rank, dims := len(x.dims), slices.Clone(x.dims)
	kind := c.below(12)
	if rank == 0 || kind == 0 && rank < 6 {
		at := c.below(rank + 1)
		return sized{n.Unsqueeze(x.value, []int{at - c.below(2)*(rank+1)}), slices.Insert(dims, at, 1)}
	}
	at := c.below(rank)
	axis := []int{at - c.below(2)*rank}
	switch {
	case kind <= 2:
		perm := []int{}
		for i := range rank {
			perm = slices.Insert(perm, c.below(i+1), i)
		}
		for i, from := range perm {
			dims[i] = x.dims[from]
		}
		return sized{n.Transpose(x.value, perm), dims}
	case kind == 3 && dims[at] == 1:
		return sized{n.Squeeze(x.value, axis), slices.Delete(dims, at, at+1)}
	case kind == 3:
		return sized{n.Mean(x.value, opkit.Attr("axis", axis)), slices.Delete(dims, at, at+1)}
	case kind == 4:
		dims[at] = 1
		return sized{n.Slice(x.value, axis, nil, []int{1}, opkit.Attr("starts", n.computed(0))), dims}
	case kind == 5:
		dims[at] *= 2
		return sized{n.Concat([]value{x.value, n.Tanh(x.value)}, opkit.Attr("axis", axis[0])), dims}
	case kind == 6:
		dims[at]++
		return sized{n.Add(n.Sum(x.value, opkit.Attr("axis", axis), opkit.Attr("keepdim", true)), n.input(dims[c.below(at+1):]...)), dims}
	case kind == 7 && rank > 1:
		dims = slices.Replace(dims, 0, 2, dims[0]*dims[1])
		return sized{n.Reshape(x.value, append([]int{-1}, dims[1:]...)), dims}
	case kind == 8:
		dims[rank-1] = 2
		return sized{n.Add(n.MatMul(x.value, n.weight(x.dims[rank-1], 2)), n.weight(2)), dims}
	case kind == 9 && rank == 4:
		dims[1] = 2
		return sized{n.Conv2D(x.value, n.weight(2, x.dims[1], 1, 1), value{}), dims}
	case kind == 10:
		return sized{n.Reshape(n.Sigmoid(x.value), nil, opkit.Attr("shape", n.Shape(x.value))), dims}
	}
	if len(other.dims) > rank {
		x, other, dims = other, x, slices.Clone(other.dims)
	}
	for i, dim := range other.dims {
		have := &dims[len(dims)-len(other.dims)+i]
		if dim != *have && min(dim, *have) > 1 {
			return sized{n.Flip(x.value, axis), x.dims}
		}
		*have = max(*have, dim)
	}
	return sized{n.Subtract(other.value, x.value), dims}
}

func TestRandomMovesOfAxesGiveTheSameWithAndWithoutPasses(t *testing.T) {
	rt := open(t, opkit.WithBackend(native.New()))
	rapid.Check(t, func(r *rapid.T) {
		dims := rapid.SliceOfN(rapid.IntRange(1, 3), 4, 4).Draw(r, "dims")
		drawn, count := rapid.SliceOfN(rapid.IntRange(0, 1<<16), 24, 24).Draw(r, "choices"), rapid.IntRange(1, 10).Draw(r, "ops")
		checkPasses(r, rt, func(n *network) []value {
			c := choices(slices.Clone(drawn))
			x := n.input(dims...)
			all := []sized{{x, dims}, {n.conv(x, dims[1], 1), dims}}
			for range count {
				all = append(all, moveAxes(n, &c, all[len(all)-1], all[c.below(len(all))]))
			}
			return []value{all[len(all)-1].value, n.Cast(all[c.below(len(all))].value, attr.Float32)}
		})
	})
}

package opkit_test

import (
	"math"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/meta"
)

// fixed is an input whose dims are all known.
func (n *network) fixed(dims ...int) value {
	return n.Reshape(n.input(dims...), dims)
}

// computed returns numbers that no plan can know, so reading them ends a segment.
func (n *network) computed(numbers ...int64) value {
	zero := n.Cast(n.Scale(n.Sum(n.input(2)), 0), attr.Int64)
	return n.Add(literal(n.Builder, numbers, len(numbers)), zero)
}

func (n *network) attend(scale float64, mask func(scores value) value) value {
	scores := n.MatMul(n.input(2, 5, 4), n.input(2, 7, 4), opkit.Attr("transpose_y", true))
	return n.MatMul(n.Softmax(mask(n.Scale(scores, scale))), n.input(2, 7, 3))
}

var awkwardGraphs = map[string]func(n *network) []value{
	"a pool whose window is computed": func(n *network) []value {
		return []value{n.Pool2D(n.conv(n.input(2, 3, 6, 6), 4, 1), nil, "max", opkit.Attr("kernel_size", n.computed(2, 2)))}
	},
	"a convolution of constants that is an output": func(n *network) []value {
		return []value{n.conv(n.weight(1, 3, 5, 6), 4, 3), n.input(2)}
	},
	"a convolution with operands of its own": func(n *network) []value {
		x := n.conv(n.input(2, 3, 4, 4), 4, 1)
		return []value{n.FusedConv2D(x, n.weight(4, 4, 1, 1), value{}, []value{n.input(2, 4, 4, 4)}, opkit.Attr("formula", "add(x0,x1)"))}
	},
	"a convolution that is told its format": func(n *network) []value {
		x := n.conv(n.input(2, 3, 4, 4), 4, 1)
		return []value{n.Relu(n.Conv2D(x, n.weight(4, 4, 3, 3), value{}, opkit.Attr("data_format", attr.NHWC)))}
	},
	"a norm of no channels": func(n *network) []value {
		return []value{n.batchNorm(n.Slice(n.conv(n.input(2, 3, 4, 4), 4, 1), []int{1}, []int{0}, []int{0}))}
	},
	"an empty batch": func(n *network) []value {
		x := n.Relu(n.batchNorm(n.conv(n.input(0, 3, 4, 4), 4, 3)))
		return []value{n.Mean(x, opkit.Attr("axis", []int{2, 3})), x}
	},
	"an image that becomes a number": func(n *network) []value {
		total := n.Sum(n.conv(n.input(2, 3, 4, 4), 4, 1), opkit.Attr("axis", []int{0, 1, 2, 3}))
		return []value{total, n.Tanh(total), n.Multiply(total, n.input(3, 2))}
	},
	"the parts of a split image": func(n *network) []value {
		x := n.conv(n.input(2, 3, 4, 5), 4, 1)
		parts := n.Split(x, []int{1, 2, 1}, 1)
		return []value{parts[2], n.Add(parts[0], parts[0]), x, parts[2]}
	},
	"one query head against repeated keys": func(n *network) []value {
		repeated := func() value {
			return n.Reshape(n.Expand(n.Unsqueeze(n.input(2, 1, 6, 4), []int{2}), []int{-1, 1, 3, 6, 4}), []int{-1, 3, 6, 4})
		}
		q := n.Transpose(n.input(2, 5, 1, 4), []int{0, 2, 1, 3})
		return []value{n.MatMul(n.Softmax(n.MatMul(q, repeated(), opkit.Attr("transpose_y", true))), repeated())}
	},
	"keys that are repeated for each of a batch": func(n *network) []value {
		repeated := func() value {
			return n.Reshape(n.Expand(n.Unsqueeze(n.input(1, 1, 6, 4), []int{2}), []int{2, 1, 3, 6, 4}), []int{-1, 3, 6, 4})
		}
		q := n.Transpose(n.input(1, 5, 3, 4), []int{0, 2, 1, 3})
		return []value{n.MatMul(n.Softmax(n.MatMul(q, repeated(), opkit.Attr("transpose_y", true))), repeated())}
	},
	"every key masked by the lowest number": func(n *network) []value {
		return []value{
			n.attend(0.5, func(scores value) value { return n.Add(scores, n.number(-math.MaxFloat32)) }),
			n.attend(0.5, func(scores value) value {
				return n.Where(n.GreaterThan(n.input(2, 5, 1), n.number(0)), scores, n.number(-math.MaxFloat32))
			}),
		}
	},
	"scores with a negative scale": func(n *network) []value {
		return []value{n.attend(-12, func(scores value) value { return scores })}
	},
	"weights that are also the values": func(n *network) []value {
		weights := n.Softmax(n.MatMul(n.input(2, 4, 3), n.input(2, 3, 4)))
		return []value{n.MatMul(weights, weights)}
	},
	"flattened rows that are shared, and a cut": func(n *network) []value {
		x := n.input(2, 3, 5)
		size := n.Slice(n.Shape(x), []int{0}, []int{0}, []int{1})
		rows := func(dims ...int64) value {
			return n.Reshape(x, nil, opkit.Attr("shape", n.Concat([]value{size, literal(n.Builder, dims, len(dims))})))
		}
		first, second := n.Exp(n.Reshape(x, []int{0, 3, 1, 5})), rows(3, 1, 5)
		other := n.Tanh(second)
		cut := n.Reshape(n.input(4), nil, opkit.Attr("shape", n.computed(2, 2)))
		product := n.Reshape(n.MatMul(second, n.weight(5, 5)), nil, opkit.Attr("shape", n.Shape(x)))
		return []value{first, other, cut, product}
	},
	"passes within bodies": func(n *network) []value {
		x, filter := n.input(2, 4, 5, 6), n.weight(4, 4, 1, 1)
		branch := func() []value { return []value{n.batchNorm(n.Conv2D(x, filter, value{})), x} }
		chosen := n.If(n.Cast(n.computed(1), attr.Bool), branch, branch)
		later := n.Defer([]value{chosen[0], filter}, nil, []meta.Tensor{x.Meta()}, func(b *opkit.Builder, in, _ []value) []value {
			y := b.Conv2D(in[0], literal(b, []float32{1, 2, 3, 4}, 1, 4, 1, 1), value{})
			return []value{b.Conv2D(b.Add(in[0], b.Multiply(y, literal(b, []float32{0.5}))), in[1], value{})}
		})
		return []value{later[0], chosen[1], n.batchNorm(n.Conv2D(x, filter, value{}))}
	},
}

func TestPassesKeepTheResultsOfAwkwardGraphs(t *testing.T) {
	builtin, linked := open(t), open(t, opkit.WithBackend(native.New()))
	for name, write := range awkwardGraphs {
		t.Run(name, func(t *testing.T) {
			checkPasses(t, builtin, write)
			checkPasses(t, linked, write)
		})
	}
}

func TestWhereKeepsItsLoDBesideATranspose(t *testing.T) {
	rt := open(t)
	n := &network{Builder: rt.NewBuilder(), t: t, rt: rt}
	image := n.conv(n.input(3, 2, 4, 4), 2, 1)
	chosen := n.Where(n.IsNaN(image), n.Input("rows", attr.Float32, 3, 2, 4, 4), image)
	rows := n.random(0, 1, 3, 2, 4, 4)
	if err := rows.SetLoD(meta.LoD{{0, 1, 3}}); err != nil {
		t.Fatal(err)
	}
	out := built(t, rt, n.Builder, chosen)(n.inputs[0], opkit.Input("rows", rows))
	if out[0].LoD() == nil {
		t.Error("the LoD is lost")
	}
}

func TestWhatIsFoldedInADeadBodyIsReleased(t *testing.T) {
	rt := open(t)
	before := rt.Stats().Memory.InUse
	b := rt.NewBuilder()
	branch := func() []value { return []value{b.Exp(literal(b, make([]float32, 100), 100))} }
	chosen := b.If(b.Input("which", attr.Bool), branch, branch)
	must(b.Build(t.Context(), b.Add(b.Shape(chosen[0]), b.Input("x", attr.Int64, 1)))).Close()
	if after := rt.Stats().Memory.InUse; after != before {
		t.Errorf("%d bytes are in use; want %d", after, before)
	}
}

// If a pass looked back along all of one of these from each node, the test would not end in time.
func TestLongChainsAreRewritten(t *testing.T) {
	const length = 20_000
	rt := open(t)
	for name, write := range map[string]func(n *network) value{
		"factors": func(n *network) value {
			x := n.input(2, 5)
			for range length {
				x = n.Scale(x, -1)
			}
			return x
		},
		"factors of a convolution": func(n *network) value {
			x, factor := n.conv(n.input(1, 2, 3, 3), 2, 1), n.number(-1)
			for range length {
				x = n.Multiply(x, factor)
			}
			return x
		},
		"reshapes around a product": func(n *network) value {
			x := n.fixed(2, 3, 5)
			shapes := [][]int{{6, 5}, {2, 3, 5}}
			for i := range length / 2 {
				x = n.Reshape(x, shapes[i%2])
			}
			x = n.MatMul(x, n.weight(5, 5))
			for i := range length / 2 {
				x = n.Reshape(x, shapes[i%2])
			}
			return x
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkPasses(t, rt, func(n *network) []value { return []value{write(n)} })
		})
	}
}

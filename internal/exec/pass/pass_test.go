package pass

import (
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/meta"
)

func addValue(g *graph.Graph, dtype attr.DataType, dims ...int) graph.ValueID {
	return g.AddValue(meta.Tensor{DType: dtype, Dims: dims})
}

func addOp(g *graph.Graph, name string, in ...graph.ValueID) graph.ValueID {
	out := addValue(g, attr.Float32, 2, 2)
	attrs := meta.Attrs{{Name: "transpose_x", Value: attr.Of(false)}, {Name: "transpose_y", Value: attr.Of(false)}}
	g.Nodes = append(g.Nodes, graph.Node{Op: name, Pure: true, In: in, Out: []graph.ValueID{out}, Attrs: attrs})
	return out
}

func TestFusionTakesOnlyABiasOfTheProductsDType(t *testing.T) {
	for dtype, want := range map[attr.DataType][]string{attr.Float32: {"linear"}, attr.Float16: {"matmul", "add", "relu"}} {
		g := new(graph.Graph)
		x := addValue(g, attr.Float32, 2, 2)
		addOp(g, "exp", x)
		g.Outputs = []graph.ValueID{addOp(g, "relu", addOp(g, "add", addValue(g, dtype, 2), addOp(g, "matmul", x, x)))}
		Apply(t.Context(), g, new(Env))
		if !slices.EqualFunc(g.Nodes, want, func(n graph.Node, op string) bool { return n.Op == op }) {
			t.Errorf("with a bias of %v, got %+v; want %v", dtype, g.Nodes, want)
		}
	}
}

func TestWhatOnlyADeadNodeInABodyUsesIsDropped(t *testing.T) {
	g, body := new(graph.Graph), new(graph.Body)
	x := addValue(g, attr.Float32, 2, 2)
	body.Captures, body.Inputs = []graph.ValueID{addOp(g, "exp", x), x}, []graph.ValueID{addValue(&body.Graph, attr.Float32), addValue(&body.Graph, attr.Float32)}
	addOp(&body.Graph, "log", body.Inputs[0])
	body.Outputs, g.Outputs = []graph.ValueID{body.Inputs[1]}, []graph.ValueID{addValue(g, attr.Float32)}
	g.Nodes = append(g.Nodes, graph.Node{Kind: graph.If, Bodies: []*graph.Body{body}, Out: g.Outputs})
	Apply(t.Context(), g, new(Env))
	if len(g.Nodes) != 1 || len(body.Nodes) != 0 || !slices.Equal(body.Captures, []graph.ValueID{x}) || !slices.Equal(body.Inputs, body.Outputs) {
		t.Errorf("got %+v, with the body %+v", g.Nodes, body)
	}
}

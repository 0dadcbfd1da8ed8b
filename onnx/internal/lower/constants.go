package lower

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/model"
)

func (s *scope) loadInitializers() {
	s.spend(len(s.graph.Initializers))
	for _, t := range s.graph.Initializers {
		if !s.graph.Used[t.Name] || s.firstErr != nil {
			continue
		}
		if reason := whyNoDType(t.Element); reason != "" {
			s.refusePart("initializer", t.Name, reason)
			s.values[t.Name] = s.placeholder()
			continue
		}
		v, err := s.load(t)
		s.values[t.Name] = v
		s.fail(err)
	}
}

// load makes a constant of t. Weights go straight from the file to the arena, once however often they are met.
func (ld *loader) load(t *model.Tensor) (v value, err error) {
	if err := ld.ctx.Err(); err != nil {
		return v, err
	}
	if ld.weights[t] == nil {
		if ld.weights[t], err = ld.rt.NewTensor(t.Meta(), t.Read); err != nil {
			return v, err
		}
	}
	v = tensor(ld.b.Constant(ld.weights[t]))
	if t.Element.Narrow() {
		v.narrow = t.Element
	}
	return v, nil
}

func constant(s *scope, n *Node) {
	if len(n.attributes) != 1 {
		n.Invalid("it has %d attributes; want one value", len(n.attributes))
	}
	switch name := n.attributes[0].Name; name {
	case "value", "sparse_value":
		t := n.attribute(name, model.KindTensor).Tensor
		if reason := whyNoDType(t.Element); reason != "" {
			n.Refuse("%s", reason)
		}
		v, err := s.load(t)
		if err != nil {
			importer.Stop(err)
		}
		n.outputs = []value{v}
	case "value_int":
		n.Return(compose.Scalar(s.b, attr.Int64, n.Int(name, 0)))
	case "value_ints":
		n.Return(compose.Ints(s.b, n.Ints(name)...))
	case "value_float":
		n.Return(compose.Scalar(s.b, attr.Float32, n.Float(name, 0)))
	case "value_floats":
		n.Return(compose.Array(s.b, n.attribute(name, model.KindFloats).Floats))
	case "value_string", "value_strings":
		n.Refuse(noStrings)
	}
}

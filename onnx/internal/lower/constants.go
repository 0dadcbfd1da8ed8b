package lower

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/onnx/internal/model"
)

// Scalar is a 0-d constant. The number, a Go number or bool or an attr.Scalar, must fit the dtype.
func Scalar(b *opkit.Builder, dtype attr.DataType, number any) opkit.Value {
	s, err := scalarOf(number)
	if err == nil {
		s, err = s.To(dtype)
	}
	if err != nil {
		b.Fail(err)
		return opkit.Value{}
	}
	return b.Literal(attr.Literal{Type: dtype, Data: s.AppendBytes(nil)})
}

func scalarOf(number any) (attr.Scalar, error) {
	a, err := attr.FromAny(number)
	if err == nil {
		a, err = a.To(attr.KindScalar)
	}
	if err != nil {
		return attr.Scalar{}, err
	}
	return attr.As[attr.Scalar](a)
}

// Like is Scalar in the dtype of x.
func Like(b *opkit.Builder, x opkit.Value, number any) opkit.Value {
	return Scalar(b, x.Meta().DType, number)
}

// Ints is a constant vector of int64.
func Ints(b *opkit.Builder, values ...int) opkit.Value {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return Array(b, wide)
}

// Array is a constant that takes over values. With no dims it is a vector.
func Array[T attr.Element](b *opkit.Builder, values []T, dims ...int) opkit.Value {
	if len(dims) == 0 {
		dims = []int{len(values)}
	}
	return b.Literal(attr.Literal{Type: attr.DataTypeOf[T](), Dims: dims, Data: attr.Bytes(values)})
}

func empty(b *opkit.Builder, dtype attr.DataType, dims ...int) opkit.Value {
	return b.Literal(attr.Literal{Type: dtype, Dims: dims})
}

func (s *scope) loadInitializers() {
	s.spend(len(s.graph.Initializers))
	for _, t := range s.graph.Initializers {
		if !s.graph.Used[t.Name] || s.firstErr != nil {
			continue
		}
		if reason := whyNoDType(t.Element); reason != "" {
			s.census.refusePart("initializer", t.Name, reason)
			s.values[t.Name] = s.placeholder()
			continue
		}
		v, err := s.load(t)
		s.values[t.Name] = v
		s.fail(err)
	}
}

// load makes a constant of t. Weights go straight from the file to the arena, once however often they are met.
func (im *importer) load(t *model.Tensor) (v value, err error) {
	if err := im.ctx.Err(); err != nil {
		return v, err
	}
	if im.weights[t] == nil {
		if im.weights[t], err = im.rt.NewTensor(t.Meta(), t.Read); err != nil {
			return v, err
		}
	}
	v = tensor(im.b.Constant(im.weights[t]))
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
			panic(stop{err})
		}
		n.outputs = []value{v}
	case "value_int":
		n.Return(Scalar(s.b, attr.Int64, n.Int(name, 0)))
	case "value_ints":
		n.Return(Ints(s.b, n.Ints(name)...))
	case "value_float":
		n.Return(Scalar(s.b, attr.Float32, n.Float(name, 0)))
	case "value_floats":
		n.Return(Array(s.b, n.attribute(name, model.KindFloats).Floats))
	case "value_string", "value_strings":
		n.Refuse(noStrings)
	}
}

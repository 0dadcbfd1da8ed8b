package lower

import (
	"errors"
	"sync"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Builder stands in for the methods that opkit.Builder is about to gain.
type Builder struct {
	*opkit.Builder
	rt *opkit.Runtime
}

// Port stands in for opkit.Port.
type Port struct {
	Name     string
	Meta     meta.Tensor
	DimNames []string
}

type values = []opkit.Value

var literals sync.Map

func newBuilder(rt *opkit.Runtime) *Builder { return &Builder{rt.NewBuilder(), rt} }

func known(v opkit.Value) (attr.Literal, bool) {
	l, ok := literals.Load(v)
	literal, _ := l.(attr.Literal)
	return literal, ok
}

func (b *Builder) Literal(l attr.Literal) opkit.Value {
	t, err := b.rt.NewTensor(meta.Tensor{DType: l.Type, Dims: l.Dims}, func(data []byte) error { copy(data, l.Data); return nil })
	if err != nil {
		b.Fail(err)
	}
	defer t.Release()
	v := b.Constant(t)
	literals.Store(v, l)
	return v
}

func (b *Builder) InputPort(p Port) opkit.Value                 { return b.InputMeta(p.Name, p.Meta) }
func (b *Builder) OutputPort(_ Port, v opkit.Value) opkit.Value { return v }
func (b *Builder) Label(string)                                 {}
func (b *Builder) Try(write func()) error                       { write(); return nil }
func (b *Builder) Fail(err error)                               { b.Input(err.Error(), attr.Undefined) }

func (b *Builder) pending(count int) values {
	b.Fail(errors.New("the Builder cannot defer or branch yet"))
	return make(values, count)
}

func (b *Builder) If(_ opkit.Value, then, _ func() values) values { return b.pending(len(then())) }

func (b *Builder) Loop(_, _ opkit.Value, carried values, _ func(opkit.Value, values) (opkit.Value, values, values)) (values, values) {
	return b.pending(len(carried)), nil
}

func (b *Builder) Scan(carried, _ values, _ func(_, _ values) (_, _ values)) (values, values) {
	return b.pending(len(carried)), nil
}

func (b *Builder) Defer(_, _ values, outputs []meta.Tensor, _ func(*Builder, values, values) values) values {
	return b.pending(len(outputs))
}

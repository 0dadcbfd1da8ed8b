package resolve

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// grownLinear is linear as a later release might have it.
func grownLinear() *meta.Op {
	op := meta.Ops()[slices.IndexFunc(meta.Ops(), func(op *meta.Op) bool { return op.Name == "linear" })]
	activation := &op.Attrs[op.AttrIndex("activation")]
	activation.Choices = append(activation.Choices, "mish")
	op.Inputs = append(op.Inputs, meta.Input{Name: "gate", Optional: true})
	op.Attrs = append(op.Attrs, meta.Optional("twice", false, ""))
	op.Extensions = []meta.Extension{
		{Name: "mish", Uses: func(c *meta.Call) bool { return c.Attrs.Text("activation") == "mish" }},
		{Name: "gate", Arguments: []string{"gate", "twice"}},
		{Name: "tall", Uses: func(c *meta.Call) bool { return c.In[0].Dims[0] > 100 }},
	}
	op.Infer = func(c *meta.Call) error { c.Out[0].SetLike(c.In[0]); return nil }
	return op
}

func backendWith(name string, priority int, op string, dtype attr.DataType, extensions ...string) registry.Backend {
	return registry.Backend{Name: name, Priority: priority, Linked: true, Kernels: []registry.Kernel{
		{Key: registry.Key{Op: op, DType: dtype}, Extensions: extensions, Handle: new(backend.Route)},
	}}
}

func TestKernelGetsOnlyTheFormsThatItKnows(t *testing.T) {
	table := registry.New([]*meta.Op{grownLinear()}, []registry.Backend{
		backendWith("old", 100, "linear", attr.Float32), backendWith("new", 0, "linear", attr.Float32, "mish", "gate", "tall"),
	})
	entry, _ := table.Standard("linear")
	for _, c := range []struct {
		extension string
		rows      int
		gate      bool
		attrs     meta.Attrs
	}{
		{rows: 1, attrs: meta.Attrs{{Name: "activation", Value: attr.Of("relu")}, {Name: "twice", Value: attr.Of(false)}}},
		{extension: "mish", rows: 1, attrs: meta.Attrs{{Name: "activation", Value: attr.Of("mish")}}},
		{extension: "gate", rows: 1, gate: true},
		{extension: "gate", rows: 1, attrs: meta.Attrs{{Name: "twice", Value: attr.Of(true)}}},
		{extension: "tall", rows: 101},
	} {
		var r Resolver
		r.Reset(Options{Table: table})
		x := r.NewOperand(&meta.Tensor{DType: attr.Float32, Layout: attr.NCHW, Dims: []int{c.rows, 1}}, "", Buffer{Home: InInput})
		call := Call{Entry: entry, In: []Operand{x, x}, Attrs: c.attrs}
		if c.gate {
			call.In = append(call.In, Operand{}, x)
		}
		if _, err := r.Add(t.Context(), call); err != nil {
			t.Fatal(err)
		}
		step := &r.Steps[0]
		if c.extension == "" && (step.Choice.Kernel.Backend != "old" || len(step.Call.In) != 3) {
			t.Errorf("a released form went to %s, with %d inputs", step.Choice.Kernel.Backend, len(step.Call.In))
		} else if c.extension != "" && (step.Choice.Kernel.Backend != "new" || !strings.HasSuffix(step.WhyNotBest(), "extension "+c.extension)) {
			t.Errorf("%s went to %s, because %q", c.extension, step.Choice.Kernel.Backend, step.WhyNotBest())
		}
		r.Pin = "old"
		if _, err := r.Add(t.Context(), call); errors.Is(err, registry.ErrNotFound) != (c.extension != "") {
			t.Errorf("pinned to the old kernel, %q gives %v", c.extension, err)
		}
	}
}

func TestTheTableHasRoomForMoreDTypes(t *testing.T) {
	const next = attr.BFloat16 + 1
	entry, _ := registry.New(meta.Ops(), []registry.Backend{backendWith("next", 0, "relu", next)}).Standard("relu")
	if choice, err := entry.Select(&registry.Query{DType: next, Layout: attr.NCHW}); err != nil || choice.Kernel.DType != next {
		t.Errorf("got %+v, %v", choice, err)
	}
}

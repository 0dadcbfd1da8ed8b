package onnx_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/onnxtext"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/onnx/internal/onnxtest"
)

func TestGraphs(t *testing.T) {
	onnxtest.Check(t, []onnxtest.Case{
		{Name: "nodes out of order", In: "x=[1]", Want: "[5]", Model: `opset 13
			c = Add b x
			b = Add a a
			a = Add x x
			output c`},
		{Name: "an initializer listed as an input", In: "x=[1]", Want: "[3]", Model: `opset 6
			input w float32[1]
			const w [2]
			y = Add x w
			output y`},
		{Name: "outputs that are inputs, constants, or there twice", In: "x=[1]", Want: "[1] int64:7 [1] [1]", Model: `opset 13
			const w int64:7
			y = Identity x
			output x
			output w
			output y
			output y`},
		{Name: "every form of Constant", Want: "int8:[1] int64:2 int64:[3,4] 0.5 [1.5]", Model: `opset 13
			a = Constant value=int8:[1]
			b = Constant value_int=2
			c = Constant value_ints=[3,4]
			d = Constant value_float=0.5
			e = Constant value_floats=[1.5]
			output a
			output b
			output c
			output d
			output e`},
		{Name: "an error names the node", In: "x=[1,2] y=[1,2,3]", Error: `Add node "make_z"`, Model: "opset 13\n z = Add x y\n output z"},
		{Name: "a kernel's error names the node", In: "x=int64:[1] y=int64:[0]", Error: `Div node "make_z"`, Model: "opset 13\n z = Div x y\n output z"},
		{Name: "an unknown attribute", In: "x=[1]", Error: `attribute "gain" is not supported`, Model: "opset 13\n y = Add x x gain=2\n output y"},
		{Name: "an input too many", In: "x=[1]", Error: "input 1 is not supported", Model: "opset 13\n y = Identity x x\n output y"},
		{Name: "an output too many", In: "x=[1]", Error: "output 1 is not supported", Model: "opset 13\n y,z = Identity x\n output z"},
		{Name: "an opset from the future", In: "x=[1]", Error: "newest opset", Model: "opset 99\n y = Identity x\n output y"},
	}...)
}

func TestFunctions(t *testing.T) {
	const functions = `opset 16
		opset f 1
		function f:Shift x by=1.0 {
			c = Constant value_float=@by
			y = Add x c
			output y
		}
		function f:Shift:twice x {
			h = f:Shift x by=@amount
			y = f:Shift h by=@amount
			output y
		}
		function f:Floor x low {
			y = Clip x low
			output y
		}
		function f:Choose c x {
			y = If c then_branch=@yes else_branch={
				y2 = Constant value_floats=@no
				output y2
			}
			output y
		}
	`
	onnxtest.Check(t, []onnxtest.Case{
		{Name: "a default", In: "x=[0]", Want: "[1]", Model: functions + "y = f:Shift x\n output y"},
		{Name: "an overload that hands its attribute on", In: "x=[0]", Want: "[10]", Model: functions + "y = f:Shift:twice x amount=5.0\n output y"},
		{Name: "an attribute that is not given is not handed on", In: "x=[0]", Want: "[2]", Model: functions + "y = f:Shift:twice x\n output y"},
		{Name: "an absent input", In: "x=[-3]", Want: "[-3] [0]", Model: functions + "y = f:Floor x\n z = f:Floor x float32:0\n output y\n output z"},
		{Name: "a graph sees the names of where it was written", In: "c=bool:true x=[3]", Want: "[3]",
			Model: functions + "y = f:Choose c float32:[8] no=[9.0] yes={\n output x\n }\n output y"},
		{Name: "a reference in a subgraph", In: "c=bool:false x=[3]", Want: "[9]",
			Model: functions + "y = f:Choose c x no=[9.0] yes={\n output x\n }\n output y"},
	}...)
}

func TestAllThatIsUnsupportedIsListed(t *testing.T) {
	file := onnxtext.Model(`opset 21
		opset ai.onnx.ml 3
		opset ai.onnx.preview.training 1
		opset com.acme 2
		input x float32[n]
		input s sequence(float32[1])
		input c bool[]
		a = Unheard x
		b = Unheard a
		d = ai.onnx.ml:Binarizer b
		e = Cast d to=17
		f = If c then_branch={
			g = ai.onnx.preview.training:Adam e
			output g
		} else_branch={
			h = com.acme:relu x
			output h
		}
		output f float32[n]`)
	op := func(domain, op string, version, nodes int) onnx.Op {
		return onnx.Op{Domain: domain, Type: op, Version: version, Nodes: nodes}
	}
	want := []onnx.Unsupported{
		{Op: op("", "Cast", 21, 1), Node: "make_e", Reason: "tensors of float8e4m3fn are not supported"},
		{Op: op("", "Unheard", 21, 2), Node: "make_a", Reason: "the op is not implemented"},
		{Op: op("", "input", 0, 1), Node: "s", Reason: "its type is sequence, and a Program takes and gives only tensors"},
		{Op: op("ai.onnx.ml", "Binarizer", 3, 1), Node: "make_d", Reason: "the ops of ai.onnx.ml are not supported"},
		{Op: op("ai.onnx.preview.training", "Adam", 1, 1), Node: "make_g", Reason: "gradients and optimisers are not supported"},
		{Op: op("com.acme", "relu", 2, 1), Node: "make_h", Reason: "the op is not implemented, and no backend defines one of that name"},
	}
	rt := onnxtest.Open(t)
	_, err := onnx.LoadBytes(t.Context(), rt, file)
	refusal, ok := errors.AsType[*onnx.UnsupportedError](err)
	if !ok || !errors.Is(err, onnx.ErrUnsupported) || !reflect.DeepEqual(refusal.Unsupported, want) {
		t.Fatalf("got %v", err)
	}
	if !strings.Contains(err.Error(), "\n  Unheard (opset 21), 2 nodes such as \"make_a\": the op is not implemented\n") {
		t.Errorf("got %v", err)
	}
	d, err := onnx.Describe(t.Context(), rt, fstest.MapFS{"m": {Data: file}}, "m")
	check(t, err)
	if !reflect.DeepEqual(d.Unsupported, want) || len(d.Ops) != 6 || d.Opsets["com.acme"] != 2 || len(d.Inputs) != 3 || d.Outputs[0].DimNames[0] != "n" {
		t.Errorf("got %+v", d)
	}
}

func TestABackendAddsAnOp(t *testing.T) {
	boost := meta.Op{
		Name: "Boost", Doc: "multiplies by a gain.", DTypes: meta.SetOf(attr.Float32),
		Inputs: []meta.Input{{Name: "x"}}, Attrs: []meta.Attr{meta.Optional("gain", float32(1), "")}, Outputs: []meta.Output{{Name: "out"}},
		Infer: func(c *meta.Call) error { c.Out[0].SetLike(c.In[0]); return nil },
	}
	kernel := kernelapi.Kernel{Op: boost.Name, DType: attr.Float32, Run: func(c *kernelapi.Call) error {
		for i, x := range attr.Elements[float32](c.In[0].Data) {
			attr.Elements[float32](c.Out[0].Data)[i] = x * float32(c.Attrs.Float("gain"))
		}
		return nil
	}}
	rt := onnxtest.Open(t, opkit.WithBackend(kernelapi.Description{Name: "acme", Kernels: []kernelapi.Kernel{kernel}, Ops: []kernelapi.CustomOp{{Op: boost}}}))
	program, err := onnx.LoadBytes(t.Context(), rt, onnxtext.Model("opset 13\n opset com.acme 1\n y = com.acme:Boost float32:[1,2] gain=3.0\n output y"))
	check(t, err)
	wantOutput(t, rt, program, "[3,6]")
}

package wire

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

type noInferrer struct{}

func (noInferrer) Infer(*meta.Call) error { return nil }
func (noInferrer) Work(*meta.Call) int    { return 0 }

// sampleDescription defines the standard ops as its own, since they use every field of an Op.
func sampleDescription(ops ...*meta.Op) engine.Description {
	d := engine.Description{Name: "test", Version: "1.2", Priority: -3, Features: []string{"avx2"}, Kernels: []engine.Kernel{
		{Op: "scale", DType: attr.BFloat16, Layout: attr.NHWC, MinWork: 9, Declines: true, Attrs: []string{"bias"}},
		{Op: "other", DType: attr.Bool, AnyAttrs: true},
	}}
	for _, op := range ops {
		op.Since, op.Extensions = 0, nil // only standard ops have these
		d.Ops = append(d.Ops, kernelapi.CustomOp{Op: *op})
	}
	x := kernelapi.NewTensor([]int16{1, 2, 3}, 3)
	x.LoD = meta.LoD{{0, 1, 3}}
	d.Ops[0].Cases = []kernelapi.Case{{
		Name: "one", In: []kernelapi.Tensor{x, {}}, Attrs: attr.Map{"k": attr.Of("v")}, Want: []kernelapi.Tensor{x}, AbsTolerance: 1, RelTolerance: 2,
	}}
	return d
}

func TestDescriptionCrossesUnchanged(t *testing.T) {
	want := sampleDescription(meta.Ops()...)
	got := must(DecodeDescription(sent(must(EncodeDescription(want))), noInferrer{}))
	for i := range want.Ops {
		g, w := got.Ops[i], want.Ops[i]
		sameWork := (g.Work == nil) == (w.Work == nil)
		g.Infer, g.Work, w.Infer, w.Work = nil, nil, nil, nil
		if !sameWork || fmt.Sprint(g.Op) != fmt.Sprint(w.Op) || !reflect.DeepEqual(g.Cases, w.Cases) {
			t.Errorf("got\n%+v\nwant\n%+v", g, w)
		}
	}
	if got.Ops, want.Ops = nil, nil; !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%+v\nwant\n%+v", got, want)
	}
}

func TestImpossibleInferences(t *testing.T) {
	op := &meta.Op{
		Name: "flatten", View: true, Inputs: []meta.Input{{Name: "x"}}, Outputs: []meta.Output{{Name: "out"}},
		Attrs: []meta.Attr{meta.Optional("flag", true, "")},
	}
	var c meta.Call
	c.Reset(op, meta.Config{Runtime: true})
	c.In[0] = &meta.Tensor{DType: attr.Float32, Dims: []int{2, 3}}
	for want, spoil := range map[string]func(*pb.InferResponse){
		"":                  func(*pb.InferResponse) {},
		"0 outputs":         func(m *pb.InferResponse) { m.Outputs = nil },
		"negative dim":      func(m *pb.InferResponse) { m.Outputs[0].Dims[0] = -1 },
		"overflows":         func(m *pb.InferResponse) { m.Outputs[0].Dims[0] = 1 << 62 },
		"type of element":   func(m *pb.InferResponse) { m.Outputs[0].Dtype += 256 },
		"rank can be":       func(m *pb.InferResponse) { m.Outputs[0].UnknownRank = true },
		"offsets that rise": func(m *pb.InferResponse) { m.Outputs[0].Lod = []*pb.Int64List{{Values: []int64{0, 9}}} },
		"share the memory":  func(m *pb.InferResponse) { m.Outputs[0].Dims[0] = 7 },
		"named flag":        func(m *pb.InferResponse) { m.Attrs = []*pb.NamedAttribute{{Name: "flag"}} },
	} {
		m := &pb.InferResponse{Outputs: []*pb.Tensor{{Dtype: pb.DataType_DATA_TYPE_FLOAT32, Dims: []int64{6}}}}
		spoil(m)
		if _, err := DecodeInference(m, &c); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error with %q", err, want)
		}
	}
}

// Neither a description that is taken, nor the reason for refusing one, can upset a terminal.
func FuzzDescription(f *testing.F) {
	for _, op := range meta.Ops() {
		op.Doc += "\x1b[2J"
		op.Attrs = append(op.Attrs, meta.Optional("text", "\x1b[2J", ""))
		f.Add(must(proto.Marshal(must(EncodeDescription(sampleDescription(op))))))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		m := new(pb.DescribeResponse)
		if proto.Unmarshal(message, m) != nil {
			return
		}
		d, err := DecodeDescription(m, noInferrer{})
		shown := fmt.Sprint(err)
		if err == nil {
			must(EncodeDescription(d))
			shown = fmt.Sprint(d.Name, d.Version, d.Features, d.Kernels)
			for _, op := range d.Ops {
				shown += fmt.Sprint(op.Name, op.Doc, op.Example, op.Inputs, op.Outputs, op.Signature())
			}
		}
		if printable.Line(shown, len(shown)) != shown {
			t.Errorf("this could be shown: %q", shown)
		}
	})
}

// An answer to Infer is refused in plain text, or gives outputs that the host can allocate.
func FuzzInference(f *testing.F) {
	op := &meta.Op{Name: "own", Inputs: []meta.Input{{Name: "x"}}, Outputs: []meta.Output{{Name: "out"}}, Attrs: []meta.Attr{meta.Optional("s", "", "")}}
	out := &pb.Tensor{Dtype: pb.DataType_DATA_TYPE_FLOAT32, Dims: []int64{6, 1 << 40}, Lod: []*pb.Int64List{{Values: []int64{0, 6}}}}
	named := must(encodeNamed(meta.NamedAttr{Name: "s", Value: attr.Of("v")}))
	f.Add(must(proto.Marshal(&pb.InferResponse{Outputs: []*pb.Tensor{out}, Attrs: []*pb.NamedAttribute{named}, Work: 3})))
	f.Add(must(proto.Marshal(&pb.InferResponse{Error: "\x1b", ErrorArgument: "\n"})))
	f.Fuzz(func(t *testing.T, message []byte) {
		m := new(pb.InferResponse)
		if proto.Unmarshal(message, m) != nil {
			return
		}
		var c meta.Call
		c.Reset(op, meta.Config{Runtime: true})
		inference, err := DecodeInference(m, &c)
		if err == nil {
			err = inference.Apply(&c)
		}
		if err != nil {
			if text := err.Error(); printable.Line(text, len(text)) != text {
				t.Errorf("unprintable error: %q", text)
			}
		} else if out := c.Out[0]; len(c.Out) != 1 || out.Check(c.Config) != nil || out.LoD.Check(out.Dims) != nil || inference.Work < 0 {
			t.Errorf("%v was taken, with a work of %d", c.Out, inference.Work)
		}
	})
}

package p2p

import (
	"context"
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

const serviceName = "p2p"

type runFunc = func(context.Context, opkit.HostCall) ([]*opkit.Tensor, error)

func hostOps(send, recv, recvArray runFunc) []opkit.HostOp {
	return []opkit.HostOp{
		{Op: *sendOp(), Run: send},
		{Op: *sendArrayOp(), Run: send},
		{Op: *recvOp(), Run: recv},
		{Op: *recvArrayOp(), Run: recvArray},
	}
}

func sendOp() *meta.Op {
	return &meta.Op{
		Name:    "p_send",
		Doc:     "sends x to another rank, and returns once that holds all of it.",
		Example: "x='[1,2,3]' peer=1",
		Inputs:  []meta.Input{{Name: "x", Doc: "its dtype, shape, layout and LoD travel with it", KeepsAxes: true}},
		Attrs:   []meta.Attr{meta.Required[int64]("peer", "the rank that receives")},
		Infer:   inferSend,
		Exact:   true,
	}
}

func sendArrayOp() *meta.Op {
	op := sendOp()
	op.Name = "p_send_array"
	op.Doc = "sends tensors of one dtype to another rank, as one message."
	op.Example = "x='[1,2,3]' x='[[4],[5]]' peer=1"
	op.Inputs[0].List = true
	return op
}

func inferSend(c *meta.Call) error {
	for i, x := range c.In {
		if x.DType != c.In[0].DType {
			return meta.Invalidf("x", "tensor %d is %v, but the first is %v; want one dtype", i, *x, *c.In[0])
		}
	}
	if err := meta.PRecvInferMeta(c.Attrs.Int("peer"), c.In[0].DType, new(meta.Tensor)); err != nil {
		return err
	}
	return checkCount("x", len(c.In))
}

func recvAttrs(more ...meta.Attr) []meta.Attr {
	return append([]meta.Attr{
		meta.Required[int64]("peer", "the rank that sends"),
		meta.Optional("dtype", attr.Float32, "must be the sender's"),
	}, more...)
}

func recvOp() *meta.Op {
	return &meta.Op{
		Name:    "p_recv",
		Doc:     "receives the next tensor that another rank has sent.",
		Example: "peer=0 dtype=float32 dynamic_shape=true",
		Attrs: recvAttrs(
			meta.Optional("out_shape", attr.Ints(), "must be the sender's, unless dynamic_shape is true"),
			meta.Optional("dynamic_shape", false, "take whatever shape was sent"),
		),
		Outputs: []meta.Output{{Name: "out", Doc: "with the sender's layout and LoD"}},
		Infer:   inferRecv,
		Exact:   true,
	}
}

func inferRecv(c *meta.Call) error {
	out, shape := &c.Out[0], c.Attrs.Ints("out_shape")
	if err := meta.PRecvInferMeta(c.Attrs.Int("peer"), c.Attrs.DType("dtype"), out); err != nil {
		return err
	}
	if c.Attrs.Bool("dynamic_shape") || len(shape) == 0 {
		return nil
	}
	out.Set(out.DType, out.Layout, shape...)
	if err := out.Check(c.Config); err != nil {
		return c.Op.Blame("out_shape", err)
	}
	return nil
}

func recvArrayOp() *meta.Op {
	return &meta.Op{
		Name:    "p_recv_array",
		Doc:     "receives the next array of tensors that another rank has sent.",
		Example: "peer=0 dtype=float32 out_shape=1,1",
		Attrs:   recvAttrs(meta.Required[attr.IntArray]("out_shape", "an entry of at least 1 for each tensor; only their number matters")),
		Outputs: []meta.Output{{Name: "out", Doc: "with the sender's shapes, layouts and LoD", List: true}},
		Infer:   inferRecvArray,
		Exact:   true,
	}
}

func inferRecvArray(c *meta.Call) error {
	var each meta.Tensor
	entries := c.Attrs.Ints("out_shape")
	if err := meta.PRecvArrayInferMeta(c.Attrs.Int("peer"), c.Attrs.DType("dtype"), entries, &each); err != nil {
		return err
	}
	if err := checkCount("out_shape", len(entries)); err != nil {
		return err
	}
	c.SetOutputCount(len(entries))
	for i := range c.Out {
		c.Out[i].SetLike(&each)
	}
	return nil
}

func checkCount(arg string, count int) error {
	if count < 1 || count > maxTensors {
		return meta.Invalidf(arg, "a message of %d tensors; want 1 to %d", count, maxTensors)
	}
	return nil
}

// wanted describes count tensors of the call's dtype: of its targets' shapes, or of any.
func wanted(call opkit.HostCall, count int) []meta.Tensor {
	want := slices.Repeat([]meta.Tensor{{DType: call.Attrs.DType("dtype"), UnknownRank: true}}, count)
	for i, target := range call.Into {
		want[i].Set(want[i].DType, attr.AnyLayout, target.Shape()...)
	}
	return want
}

func (n *node) recvOne(ctx context.Context, call opkit.HostCall) ([]*opkit.Tensor, error) {
	want := wanted(call, 1)
	if !call.Attrs.Bool("dynamic_shape") {
		shape := call.Attrs.Ints("out_shape")
		if !want[0].UnknownRank && !slices.Equal(want[0].Dims, shape) {
			return nil, meta.Invalidf("Into", "the target is %v, but out_shape is %v", want[0], attr.Ints(shape...))
		}
		want[0].Set(want[0].DType, attr.AnyLayout, shape...)
	}
	return n.recv(ctx, call, want)
}

func (n *node) recvArray(ctx context.Context, call opkit.HostCall) ([]*opkit.Tensor, error) {
	return n.recv(ctx, call, wanted(call, len(call.Attrs.Ints("out_shape"))))
}

// offline is the Service of a Runtime that is no rank.
type offline struct{}

func (offline) Name() string { return serviceName }
func (offline) Close() error { return nil }

func (offline) Start(context.Context, *opkit.Runtime) ([]opkit.HostOp, error) {
	refuse := func(context.Context, opkit.HostCall) ([]*opkit.Tensor, error) {
		return nil, meta.Invalidf("", "this process has not joined any ranks; use p2p.Join, or opsctl run")
	}
	return hostOps(refuse, refuse, refuse), nil
}

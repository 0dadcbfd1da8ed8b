package wire

import (
	"errors"
	"fmt"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/meta"
)

// EncodeInfer asks a plugin to do c's Infer.
func EncodeInfer(c *meta.Call) (*pb.InferRequest, error) {
	attrs, err := tryEach(c.Attrs, encodeNamed)
	return &pb.InferRequest{Op: c.Op.Name, Attrs: attrs, Runtime: c.Runtime, Inputs: each(c.In, func(t *meta.Tensor) *pb.Tensor {
		if t == nil {
			return &pb.Tensor{}
		}
		return encodeMeta(*t)
	})}, err
}

// AnswerInfer runs op's Infer on the call that m describes.
func AnswerInfer(op *meta.Op, m *pb.InferRequest) *pb.InferResponse {
	answer := new(pb.InferResponse)
	err := engine.Protect("Infer", func() error {
		c, err := decodeInfer(op, m)
		if err != nil {
			return err
		}
		if err := c.Infer(); err != nil {
			return err
		}
		if c.Runtime {
			answer.Work = int64(c.Work())
		}
		answer.Outputs = each(c.Out, encodeMeta)
		answer.Attrs, err = tryEach(c.Attrs, encodeNamed)
		return err
	})
	if e, ok := errors.AsType[*meta.ArgError](err); ok {
		return &pb.InferResponse{Error: shortText(e.Err.Error()), ErrorArgument: shortText(e.Arg)}
	} else if err != nil {
		return &pb.InferResponse{Error: shortText(err.Error())}
	}
	return answer
}

func decodeInfer(op *meta.Op, m *pb.InferRequest) (*meta.Call, error) {
	c := new(meta.Call)
	c.Reset(op, meta.Config{Runtime: m.GetRuntime()})
	c.In = each(m.GetInputs(), func(m *pb.Tensor) *meta.Tensor {
		if m.GetDtype() == pb.DataType_DATA_TYPE_UNSPECIFIED {
			return nil
		}
		return new(decodeMeta(m))
	})
	attrs, err := tryEach(m.GetAttrs(), decodeNamed)
	for i := 0; err == nil && i < len(attrs); i++ {
		err = c.SetAttr(attrs[i].Name, attrs[i].Value)
	}
	return c, err
}

// Inference is a plugin's answer to Infer, checked. It is not changed once made.
type Inference struct {
	Work    int
	refusal error
	outputs []meta.Tensor
	attrs   meta.Attrs
}

// DecodeInference checks that m is an answer to c.
func DecodeInference(m *pb.InferResponse, c *meta.Call) (*Inference, error) {
	if m.GetError() != "" {
		return &Inference{refusal: meta.Invalidf(Plain(m.GetErrorArgument()), "%s", Plain(m.GetError()))}, nil
	}
	outputs := each(m.GetOutputs(), decodeMeta)
	if err := checkOutputs(outputs, c); err != nil {
		return nil, err
	}
	attrs, err := tryEach(m.GetAttrs(), decodeNamed)
	if err != nil {
		return nil, err
	}
	for _, a := range attrs {
		if i := c.Op.AttrIndex(a.Name); i < 0 || c.Op.Attrs[i].Kind != a.Value.Kind() {
			return nil, fmt.Errorf("the op has no %v attribute named %s", a.Value.Kind(), a.Name)
		}
	}
	return &Inference{Work: int(max(m.GetWork(), 0)), outputs: outputs, attrs: attrs}, nil
}

func checkOutputs(outputs []meta.Tensor, c *meta.Call) error {
	op := c.Op
	if len(outputs) != len(op.Outputs) && (!op.Outputs[0].List || len(outputs) == 0) {
		return fmt.Errorf("it describes %d outputs; want %d", len(outputs), len(op.Outputs))
	}
	for i := range outputs {
		if err := checkMeta(&outputs[i], c.Config); err != nil {
			return err
		}
	}
	if (op.View || op.InPlace) && c.Runtime {
		if in, out := c.In[0], &outputs[0]; in.DType != out.DType || in.Len() != out.Len() {
			return fmt.Errorf("the output %v cannot share the memory of the input %v", *out, *in)
		}
	}
	return nil
}

// Apply does to c what the op's own Infer would have.
func (n *Inference) Apply(c *meta.Call) error {
	if n.refusal != nil {
		return n.refusal
	}
	c.SetOutputCount(len(n.outputs))
	for i := range n.outputs {
		c.Out[i].SetLike(&n.outputs[i])
	}
	for _, a := range n.attrs {
		if a.Value.Kind() != attr.KindTensorRef { // the caller's own tensor is read anew at each call
			c.Attrs.Set(a.Name, a.Value)
		}
	}
	return nil
}

// AppendInferKey appends bytes that tell c from every other call.
func AppendInferKey(b []byte, c *meta.Call) (key []byte, err error) {
	b = appendNumber(append(appendText(b, c.Op.Name), flag(c.Runtime, 1)), len(c.In))
	for _, t := range c.In {
		if t == nil {
			t = &meta.Tensor{}
		}
		b = appendMeta(b, t, 0)
	}
	for i := 0; err == nil && i < len(c.Attrs); i++ {
		b, err = appendAttribute(b, c.Attrs[i].Value)
	}
	return b, err
}

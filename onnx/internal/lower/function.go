package lower

import (
	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/onnx/internal/model"
)

// function returns the model's own definition of n's op, unless there is a lowering for it.
func (ld *loader) function(n *model.Node) *model.Function {
	if key := Key(n.Op.Domain, n.Op.Type); ld.lowering(key) != nil || structural[key] != nil {
		return nil
	}
	return ld.model.Functions[n.Op]
}

func (ld *loader) opsetsOf(fn *model.Function) model.Opsets {
	if len(fn.Opsets) == 0 {
		return ld.model.Opsets
	}
	return fn.Opsets
}

func (s *scope) inline(fn *model.Function, n *Node) error {
	if len(n.inputs) > len(fn.Body.Inputs) || len(n.wanted) > len(fn.Body.Outputs) {
		return invalidf("it has %d inputs and %d outputs, but its function has %d and %d",
			len(n.inputs), len(n.wanted), len(fn.Body.Inputs), len(fn.Body.Outputs))
	}
	body := &scope{
		loader: s.loader, graph: fn.Body, opsets: s.opsetsOf(fn), depth: s.depth + 1,
		arguments: map[string]attribute{},
	}
	for _, a := range fn.Defaults {
		body.arguments[a.Name], _ = body.bind(a)
	}
	for _, a := range n.attributes {
		body.arguments[a.Name] = a
	}
	return s.b.Try(func() { n.outputs = body.enter(n.inputs) })
}

// bind resolves a reference to the attribute of a function, which the caller need not have given.
func (s *scope) bind(a *model.Attribute) (bound attribute, given bool) {
	if a.Reference != "" {
		bound, given = s.arguments[a.Reference]
		bound.Name = a.Name
		return bound, given
	}
	bound.Attribute = *a
	if a.Graph != nil {
		bound.scope = s
	}
	return bound, true
}

// whyNotCustom is for an op of an unknown domain. One of ours that merely has its name could mean something else.
func (ld *loader) whyNotCustom(name string) string {
	op, err := ld.rt.Op(name)
	if own := standard.Ops()[name]; err != nil || own != nil && own.Doc == op.Doc && own.Signature() == op.Signature() {
		return "the op is not implemented, and no backend defines one of that name"
	}
	return ""
}

// custom calls the op that a backend defines, with the node's inputs in order and its attributes by name.
func custom(s *scope, n *Node) {
	inputs := make([]opkit.Value, n.Inputs())
	for i := range inputs {
		if n.Given(i) {
			inputs[i] = n.Any(i)
		}
	}
	var args []opkit.Arg
	for _, a := range n.attributes {
		args = append(args, opkit.Attr(a.Name, n.anyAttribute(a.Name, a.Kind)))
	}
	n.Return(s.b.Call(s.ctx, n.Type, inputs, args...)...)
}

func (n *Node) anyAttribute(name string, kind model.AttributeKind) any {
	switch kind {
	case model.KindInt:
		return n.Int(name, 0)
	case model.KindFloat:
		return n.Float(name, 0)
	case model.KindString:
		return n.String(name, "")
	case model.KindInts:
		return n.Ints(name)
	case model.KindFloats:
		return n.Floats(name)
	case model.KindStrings:
		return n.Strings(name)
	case model.KindTensor:
		return n.Tensor(name)
	}
	n.Refuse("attribute %s is %v, which a backend's op cannot take", modelfile.Quote(name), kind)
	return nil
}

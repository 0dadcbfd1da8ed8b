package lower

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/model"
)

// scope is a graph that is being lowered.
type scope struct {
	*loader
	graph  *model.Graph
	values map[string]value
	outer  *scope // nil for the main graph and for a function
	opsets model.Opsets
	depth  int

	// arguments are the attributes of the function that the graph is part of.
	arguments map[string]attribute
}

// structuralFunc lowers a node that needs its scope. It is never deferred: see scope.apply.
type structuralFunc func(s *scope, n *Node)

var structural map[string]structuralFunc

func init() { // as they refer to the table in turn
	structural = map[string]structuralFunc{
		"Constant":    constant,
		"If":          ifElse,
		"Loop":        loop,
		"Scan":        scan,
		"SequenceMap": sequenceMap,
	}
}

func (s *scope) lookup(name string) value {
	for ; s != nil && name != ""; s = s.outer {
		if v, ok := s.values[name]; ok {
			return v
		}
	}
	return value{}
}

// enter lowers the graph of a new scope, on the given inputs, and returns its outputs.
func (s *scope) enter(inputs []value) []value {
	if s.depth > model.MaxDepth {
		s.fail(errTooDeep)
	}
	s.values = make(map[string]value, len(s.graph.Nodes))
	s.loadInitializers()
	for i, v := range inputs {
		s.values[s.graph.Inputs[i].Name] = v
	}
	return s.lowerNodes()
}

func (s *scope) lowerNodes() []value {
	s.spend(1 + len(s.graph.Inputs) + len(s.graph.Outputs))
	for _, n := range s.graph.Nodes {
		if s.spend(1); s.firstErr != nil {
			return s.placeholders()
		}
		outputs, err := s.lowerNode(n)
		if err != nil {
			s.b.Fail(err) // in a branch, that matters only if it is taken
			return s.placeholders()
		}
		for i, name := range n.Outputs {
			if i < len(outputs) {
				s.values[name] = outputs[i]
			} else if s.graph.Used[name] {
				s.values[name] = s.placeholder()
			}
		}
	}
	outputs := make([]value, len(s.graph.Outputs))
	for i, out := range s.graph.Outputs {
		if outputs[i] = s.lookup(out.Name); outputs[i].kind == absent {
			s.fail(fmt.Errorf("the output %s has no value", modelfile.Quote(out.Name)))
			outputs[i] = s.placeholder()
		}
	}
	return outputs
}

// spend bounds the work that the survey cannot foresee, such as a body that is lowered for each item of a sequence.
func (ld *loader) spend(nodes int) {
	const slack = 4 // for inputs and outputs, and for bodies that are lowered twice
	if ld.lowered += nodes; ld.lowered > slack*MaxNodes {
		ld.fail(errTooLarge)
	}
	ld.fail(ld.ctx.Err())
}

func (s *scope) placeholders() []value {
	return slices.Repeat([]value{s.placeholder()}, len(s.graph.Outputs))
}

// placeholder stands for what a failed node would have given, so that the nodes after it are still examined.
func (s *scope) placeholder() value {
	unwritten := func(b *opkit.Builder, _, _ []opkit.Value) []opkit.Value {
		b.Fail(errors.New("the model was refused"))
		return make([]opkit.Value, 1)
	}
	return tensor(s.b.Defer(nil, nil, []meta.Tensor{{UnknownRank: true}}, unwritten)[0])
}

// lowerNode returns an error for a node that is invalid, and nothing for one that fails otherwise.
func (s *scope) lowerNode(source *model.Node) ([]value, error) {
	if s.census.Refused(source) {
		return nil, nil
	}
	n, err := s.newNode(source)
	if err == nil {
		s.b.Label(n.label)
		err = s.dispatch(source, n)
	}
	switch {
	case err == nil:
		return n.outputs, nil
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, opkit.ErrNotFound):
		s.refuseNode(source, s.opsets, strings.TrimPrefix(err.Error(), n.label+": "))
	case !errors.Is(err, opkit.ErrInvalid):
		s.fail(importer.InNode(n.label, err))
	case s.census.AllSupported(): // or else a placeholder may be to blame
		return nil, importer.InNode(n.label, err)
	}
	return nil, nil
}

func (s *scope) dispatch(source *model.Node, n *Node) error {
	key := Key(source.Op.Domain, source.Op.Type)
	if fn := s.function(source); fn != nil {
		return s.inline(fn, n)
	}
	if f := s.lowering(key); f != nil {
		return n.lower(s.b, f, nil)
	}
	f := structural[key]
	if f == nil {
		f = custom
	}
	return n.attempt(s.b, func(_ *opkit.Builder, n *Node) { f(s, n) })
}

func (s *scope) newNode(source *model.Node) (*Node, error) {
	n := &Node{Type: source.Op.Type, Version: s.opsets[source.Op.Domain], label: source.String()}
	for _, name := range source.Inputs {
		n.inputs = append(n.inputs, s.lookup(name))
	}
	for _, name := range source.Outputs {
		n.wanted = append(n.wanted, name != "" && s.graph.Used[name])
	}
	for _, a := range source.Attributes {
		bound, given := s.bind(a)
		if !given {
			continue
		}
		if source.Op.Type != "Constant" && s.function(source) == nil {
			if err := bound.load(); err != nil {
				return n, err
			}
		}
		n.attributes = append(n.attributes, bound)
	}
	return n, nil
}

// apply lowers a part of n's work as a node of its own, which can be deferred.
func (s *scope) apply(n *Node, f Func, inputs ...value) value {
	part := &Node{Type: n.Type, Version: n.Version, label: n.label, inputs: inputs, wanted: []bool{true}}
	s.b.Label(n.label)
	if err := part.lower(s.b, f, nil); err != nil {
		s.b.Fail(err)
		return s.placeholder()
	}
	return part.outputs[0]
}

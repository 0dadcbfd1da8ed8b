package lower

import (
	"cmp"
	"fmt"

	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/onnx/internal/model"
)

func opOf(n *model.Node, opsets model.Opsets) importer.Op {
	return importer.Op{Domain: n.Op.Domain, Type: n.Op.Type, Version: opsets[n.Op.Domain]}
}

// refuseNode counts a node in a function once, however often that is called.
func (ld *loader) refuseNode(n *model.Node, opsets model.Opsets, reason string) {
	name := n.Name
	if name == "" && len(n.Outputs) > 0 {
		name = n.Outputs[0]
	}
	ld.census.Refuse(n, opOf(n, opsets), name, reason)
}

// refusePart is for what is not a node: an "input", an "output" or an "initializer".
func (ld *loader) refusePart(part, name, reason string) {
	ld.census.Refuse([2]string{part, name}, importer.Op{Type: part}, name, reason)
}

var (
	errTooDeep  = fmt.Errorf("its functions and subgraphs nest past the limit of %d deep, or a function calls itself", model.MaxDepth)
	errTooLarge = fmt.Errorf("with its functions inlined, it passes the limit of %d nodes", MaxNodes)
)

// survey counts the ops, refuses those that are unknown, and checks the limits, before any work is done.
func (ld *loader) survey() error {
	ld.census = importer.NewCensus()
	_, err := ld.surveyGraph(ld.model.Graph, ld.model.Opsets, 1, map[*model.Graph]int{})
	return err
}

// surveyGraph returns the number of nodes that g expands to, which it remembers in sizes.
func (ld *loader) surveyGraph(g *model.Graph, opsets model.Opsets, depth int, sizes map[*model.Graph]int) (int, error) {
	if depth > model.MaxDepth {
		return 0, errTooDeep
	} else if size, seen := sizes[g]; seen {
		return size, nil
	}
	size := len(g.Nodes)
	include := func(inner *model.Graph, opsets model.Opsets) error {
		more, err := ld.surveyGraph(inner, opsets, depth+1, sizes)
		size = min(size+more, MaxNodes+1)
		return err
	}
	for _, n := range g.Nodes {
		if fn := ld.function(n); fn != nil {
			if err := include(fn.Body, ld.opsetsOf(fn)); err != nil {
				return 0, err
			}
		} else {
			ld.census.Count(opOf(n, opsets))
			if reason := ld.whyUnknown(n, opsets); reason != "" {
				ld.refuseNode(n, opsets, reason)
			}
		}
		for _, a := range n.Attributes {
			if a.Graph == nil {
				continue
			}
			if err := include(a.Graph, opsets); err != nil {
				return 0, err
			}
		}
	}
	if sizes[g] = size; size > MaxNodes {
		return 0, errTooLarge
	}
	return size, nil
}

const (
	noStrings  = "strings are not supported"
	noTraining = "gradients and optimisers are not supported"
)

// outOfScope gives the reason for a whole domain, or for a Table's key.
var outOfScope = map[string]string{
	"ai.onnx.ml":               "the ops of ai.onnx.ml are not supported",
	"ai.onnx.training":         noTraining,
	"ai.onnx.preview.training": noTraining,
	"RegexFullMatch":           noStrings,
	"StringConcat":             noStrings,
	"StringNormalizer":         noStrings,
	"StringSplit":              noStrings,
}

func (ld *loader) whyUnknown(n *model.Node, opsets model.Opsets) string {
	key := Key(n.Op.Domain, n.Op.Type)
	version, imported := opsets[n.Op.Domain]
	if reason := cmp.Or(outOfScope[n.Op.Domain], outOfScope[key]); reason != "" {
		return reason
	}
	switch {
	case n.Op.Domain != "" && ld.lowering(key) == nil:
		return ld.whyNotCustom(n.Op.Type)
	case !imported || version < 1:
		return "the model names no opset for its domain"
	case n.Op.Domain == "" && version > NewestOpset:
		return fmt.Sprintf("the newest opset that is supported is %d", NewestOpset)
	case ld.lowering(key) == nil && structural[key] == nil:
		return "the op is not implemented"
	}
	return ""
}

func (ld *loader) lowering(key string) Func {
	if f := containerOps[key]; f != nil {
		return f
	}
	return ld.table[key]
}

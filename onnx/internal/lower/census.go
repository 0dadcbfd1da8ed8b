package lower

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/opkit/opkit/onnx/internal/model"
)

// Use counts a model's nodes of one op.
type Use struct {
	Domain, Op     string
	Version, Nodes int
}

// Refusal says why some nodes cannot run. For what is not a node, Op is "input", "output" or "initializer".
type Refusal struct {
	Use
	Node   string // the name of one
	Reason string
}

// census counts the nodes of the file: one in a function counts once, however often that is called.
type census struct {
	ops     map[Use]int
	refused map[Refusal]*Refusal // by all but the count and the name
	blamed  map[any]bool
}

func useOf(n *model.Node, opsets model.Opsets) Use {
	return Use{Domain: n.Op.Domain, Op: n.Op.Type, Version: opsets[n.Op.Domain]}
}

func (c *census) refuseNode(n *model.Node, opsets model.Opsets, reason string) {
	name := n.Name
	if name == "" && len(n.Outputs) > 0 {
		name = n.Outputs[0]
	}
	c.refuse(n, Refusal{Use: useOf(n, opsets), Reason: reason}, name)
}

func (c *census) refusePart(part, name, reason string) {
	c.refuse([2]string{part, name}, Refusal{Use: Use{Op: part}, Reason: reason}, name)
}

func (c *census) refuse(culprit any, key Refusal, name string) {
	if c.blamed[culprit] {
		return
	}
	c.blamed[culprit] = true
	if c.refused[key] == nil {
		c.refused[key] = &Refusal{Use: key.Use, Node: name, Reason: key.Reason}
	}
	c.refused[key].Nodes++
}

func compareUses(a, b Use) int {
	return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Op, b.Op), cmp.Compare(a.Version, b.Version))
}

func (c *census) uses() []Use {
	uses := slices.SortedFunc(maps.Keys(c.ops), compareUses)
	for i, use := range uses {
		uses[i].Nodes = c.ops[use]
	}
	return uses
}

func (c *census) refusals() (list []Refusal) {
	for _, r := range c.refused {
		list = append(list, *r)
	}
	slices.SortFunc(list, func(a, b Refusal) int { return cmp.Or(compareUses(a.Use, b.Use), cmp.Compare(a.Reason, b.Reason)) })
	return list
}

var (
	errTooDeep  = fmt.Errorf("its functions and subgraphs nest past the limit of %d deep, or a function calls itself", model.MaxDepth)
	errTooLarge = fmt.Errorf("with its functions inlined, it passes the limit of %d nodes", MaxNodes)
)

// survey counts the ops, refuses those that are unknown, and checks the limits, before any work is done.
func (im *importer) survey() error {
	im.census = census{ops: map[Use]int{}, refused: map[Refusal]*Refusal{}, blamed: map[any]bool{}}
	_, err := im.surveyGraph(im.model.Graph, im.model.Opsets, 1, map[*model.Graph]int{})
	return err
}

// surveyGraph returns the number of nodes that g expands to, which it remembers in sizes.
func (im *importer) surveyGraph(g *model.Graph, opsets model.Opsets, depth int, sizes map[*model.Graph]int) (int, error) {
	if depth > model.MaxDepth {
		return 0, errTooDeep
	} else if size, seen := sizes[g]; seen {
		return size, nil
	}
	size := len(g.Nodes)
	include := func(inner *model.Graph, opsets model.Opsets) error {
		more, err := im.surveyGraph(inner, opsets, depth+1, sizes)
		size = min(size+more, MaxNodes+1)
		return err
	}
	for _, n := range g.Nodes {
		if fn := im.function(n); fn != nil {
			if err := include(fn.Body, im.opsetsOf(fn)); err != nil {
				return 0, err
			}
		} else {
			im.census.ops[useOf(n, opsets)]++
			if reason := im.whyUnknown(n, opsets); reason != "" {
				im.census.refuseNode(n, opsets, reason)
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

func (im *importer) whyUnknown(n *model.Node, opsets model.Opsets) string {
	key := Key(n.Op.Domain, n.Op.Type)
	version, imported := opsets[n.Op.Domain]
	if reason := cmp.Or(outOfScope[n.Op.Domain], outOfScope[key]); reason != "" {
		return reason
	}
	switch {
	case n.Op.Domain != "" && im.lowering(key) == nil:
		return im.whyNotCustom(n.Op.Type)
	case !imported || version < 1:
		return "the model names no opset for its domain"
	case n.Op.Domain == "" && version > NewestOpset:
		return fmt.Sprintf("the newest opset that is supported is %d", NewestOpset)
	case im.lowering(key) == nil && structural[key] == nil:
		return "the op is not implemented"
	}
	return ""
}

func (im *importer) lowering(key string) Func {
	if f := containerOps[key]; f != nil {
		return f
	}
	return im.table[key]
}

package importer

import (
	"cmp"
	"maps"
	"slices"
)

// Census counts a file's nodes by op, and those that cannot run by reason.
type Census struct {
	ops     map[Op]int
	refused map[Unsupported]*Unsupported // by all but the count and the name
	blamed  map[any]bool
}

// NewCensus starts one.
func NewCensus() *Census {
	return &Census{ops: map[Op]int{}, refused: map[Unsupported]*Unsupported{}, blamed: map[any]bool{}}
}

// Count adds one node of op.
func (c *Census) Count(op Op) { c.ops[op]++ }

// Refuse keeps the first reason for each culprit, which is whatever tells one node from the others.
func (c *Census) Refuse(culprit any, op Op, name, reason string) {
	if c.blamed[culprit] {
		return
	}
	c.blamed[culprit] = true
	key := Unsupported{Op: op, Reason: reason}
	if c.refused[key] == nil {
		c.refused[key] = &Unsupported{Op: op, Node: name, Reason: reason}
	}
	c.refused[key].Nodes++
}

// Refused reports whether culprit has been refused.
func (c *Census) Refused(culprit any) bool { return c.blamed[culprit] }

// AllSupported reports whether nothing has been refused.
func (c *Census) AllSupported() bool { return len(c.refused) == 0 }

func compareOps(a, b Op) int {
	return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Version, b.Version))
}

// Ops lists the counts, in order.
func (c *Census) Ops() []Op {
	ops := slices.SortedFunc(maps.Keys(c.ops), compareOps)
	for i, op := range ops {
		ops[i].Nodes = c.ops[op]
	}
	return ops
}

// Unsupported lists the refusals, in order. It is never nil.
func (c *Census) Unsupported() []Unsupported {
	list := []Unsupported{}
	for _, u := range c.refused {
		list = append(list, *u)
	}
	slices.SortFunc(list, func(a, b Unsupported) int { return cmp.Or(compareOps(a.Op, b.Op), cmp.Compare(a.Reason, b.Reason)) })
	return list
}

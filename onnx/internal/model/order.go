package model

import (
	"fmt"

	"github.com/opkit/opkit/internal/format/modelfile"
)

// sort puts each node after those that it reads, keeping the file's order where
// that is right, and notes which names g uses.
func (g *Graph) sort() error {
	makers, err := g.makers()
	if err != nil {
		return err
	}
	g.Used = map[string]bool{}
	use := func(name string) {
		if _, local := makers[name]; !local && !g.Used[name] {
			g.outer = append(g.outer, name)
		}
		g.Used[name] = true
	}

	type visit struct {
		node   *Node
		unread []string
	}
	var path []visit                             // not recursion, as a chain of nodes can be very long
	placed := make(map[*Node]bool, len(g.Nodes)) // false while on the path
	enter := func(n *Node) {
		if _, seen := placed[n]; !seen {
			placed[n], path = false, append(path, visit{n, n.reads()})
		}
	}
	sorted := make([]*Node, 0, len(g.Nodes))
	for _, n := range g.Nodes {
		for enter(n); len(path) > 0; {
			last := &path[len(path)-1]
			if len(last.unread) == 0 {
				placed[last.node], sorted, path = true, append(sorted, last.node), path[:len(path)-1]
				continue
			}
			name := last.unread[0]
			last.unread = last.unread[1:]
			use(name)
			if done, seen := placed[makers[name]]; seen && !done {
				return fmt.Errorf("the graph has a cycle: %v depends on its own output", makers[name])
			} else if makers[name] != nil {
				enter(makers[name])
			}
		}
	}
	for _, out := range g.Outputs {
		use(out.Name)
	}
	g.Nodes = sorted
	return nil
}

// makers gives the node that defines each of g's own names, or nil for an input or an initializer.
func (g *Graph) makers() (map[string]*Node, error) {
	makers := make(map[string]*Node, len(g.Nodes)+len(g.Initializers))
	for _, in := range g.Inputs {
		makers[in.Name] = nil
	}
	for _, t := range g.Initializers {
		makers[t.Name] = nil
	}
	for _, n := range g.Nodes {
		for _, name := range n.Outputs {
			if name == "" {
				continue
			}
			if _, taken := makers[name]; taken {
				return nil, fmt.Errorf("%s is defined twice, the second time by %v", modelfile.Quote(name), n)
			}
			makers[name] = n
		}
	}
	return makers, nil
}

// reads lists n's inputs, and the outer values that its subgraphs use.
func (n *Node) reads() []string {
	names := make([]string, 0, len(n.Inputs))
	for _, name := range n.Inputs {
		if name != "" {
			names = append(names, name)
		}
	}
	for _, a := range n.Attributes {
		if a.Graph != nil {
			names = append(names, a.Graph.outer...)
		}
	}
	return names
}

// checkClosed is for a graph that nothing encloses.
func (g *Graph) checkClosed() error {
	if len(g.outer) > 0 {
		return fmt.Errorf("%s is used, but no input, initializer or node defines it", modelfile.Quote(g.outer[0]))
	}
	return nil
}

package plan

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/internal/exec/graph"
	"github.com/opkit/opkit/internal/exec/resolve"
	"github.com/opkit/opkit/internal/memory/arena"
	"github.com/opkit/opkit/registry"
)

const (
	// A Cache stays under mostBytes, unless that leaves it fewer than fewestPlans.
	mostBytes, fewestPlans = 64 << 20, 16
	// mostWays bounds the lists of inputs that are tried for a segment. Branches can make them differ.
	mostWays = 16
)

// Cache keeps a Program's segments, for the current table and within the memory budget.
type Cache struct {
	Budget *arena.Arena

	mu    sync.RWMutex
	table *registry.Table
	sites map[site][]*way
	all   map[*cached]bool
	bytes int
}

// site is where a segment starts.
type site struct {
	graph uint64
	start int
}

// A way holds those of a site's segments that take the same inputs.
type way struct {
	site   site
	inputs []Input
	plans  map[string]*cached
}

type cached struct {
	segment atomic.Pointer[Segment] // nil once the budget has taken its memory back
	loan    *arena.Loan
	bytes   int
	way     *way
	key     string
}

// empty lets go of the segment, if that has not happened yet.
func (entry *cached) empty() {
	if s := entry.segment.Swap(nil); s != nil {
		s.Release()
	}
}

// Segment is NewSegment, but remembers its answers.
func (c *Cache) Segment(ctx context.Context, g *graph.Graph, start int, values []Value, options resolve.Options) (*Segment, error) {
	if len(options.Refusals) == 0 {
		if s := c.find(site{g.ID, start}, values, &options); s != nil {
			return s, nil
		}
	}
	s, err := NewSegment(ctx, g, start, values, options)
	if err == nil {
		c.remember(g, start, s, values, &options)
	}
	return s, err
}

// Replan returns a segment to take the place of one that NeedsReplanning. The other arguments are those that gave it.
func (c *Cache) Replan(ctx context.Context, old *Segment, g *graph.Graph, start int, values []Value, options resolve.Options) (*Segment, error) {
	s, err := newSegmentWithout(ctx, g, start, values, options, old.allDeclines())
	if err == nil {
		s.inheritOffers(old)
		c.remember(g, start, s, values, &options)
	}
	return s, err
}

func (c *Cache) remember(g *graph.Graph, start int, s *Segment, values []Value, options *resolve.Options) {
	// A segment that was cut for want of an input's elements would not have been for a run.
	if len(options.Refusals) == 0 && (s.End == len(g.Nodes) || !slices.ContainsFunc(s.Inputs, func(in Input) bool { return values[in.Value].Tensor == nil })) {
		c.keep(site{g.ID, start}, s, string(appendKey(nil, s.Inputs, values, options.Pin)))
	}
}

func (c *Cache) find(at site, values []Value, options *resolve.Options) *Segment {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.table != options.Table {
		return nil
	}
	var buffer [256]byte
	for _, w := range c.sites[at] {
		if found := w.plans[string(appendKey(buffer[:0], w.inputs, values, options.Pin))]; found != nil {
			found.loan.Touch()
			return found.segment.Load()
		}
	}
	return nil
}

// appendKey encodes all that a plan can depend on.
func appendKey(key []byte, inputs []Input, values []Value, pin string) []byte {
	key = appendText(key, pin)
	for _, in := range inputs {
		v := &values[in.Value]
		key = appendText(appendInts(append(key, byte(v.Meta.DType), byte(v.Meta.Layout)), v.Meta.Dims), v.prefer())
		key = binary.AppendUvarint(key, uint64(len(v.Meta.LoD)))
		for _, level := range v.Meta.LoD {
			key = appendInts(key, level)
		}
		if (in.Read || v.Known) && v.Tensor != nil {
			key = append(append(key, 1), v.Tensor.Data()...)
		} else {
			key = append(key, 0)
		}
	}
	return key
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

func appendInts(key []byte, numbers []int) []byte {
	key = binary.AppendUvarint(key, uint64(len(numbers)))
	for _, n := range numbers {
		key = binary.AppendUvarint(key, uint64(n))
	}
	return key
}

func (c *Cache) keep(at site, s *Segment, key string) {
	const overhead = 1 << 10
	entry := &cached{bytes: s.Footprint() + len(key) + overhead, key: key}
	s.Hold()
	for _, call := range s.Calls {
		entry.bytes += 2 * len(call) // the steps have its parts too
	}
	entry.segment.Store(s)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.table != s.Table {
		c.clear()
		c.table, c.sites, c.all = s.Table, map[site][]*way{}, map[*cached]bool{}
	}
	for other := range c.all { // in no order, so that a cycle of shapes that is too long still has hits
		if (c.bytes+entry.bytes <= mostBytes || len(c.all) < fewestPlans) && entry.bytes <= c.Budget.Lendable() {
			break
		}
		c.drop(other)
	}
	var granted bool
	if entry.loan, granted = c.Budget.Lend(entry.bytes, entry.empty); !granted {
		entry.empty()
		return
	}
	if old := c.wayFor(at, s.Inputs).plans[key]; old != nil {
		c.drop(old)
	}
	entry.way = c.wayFor(at, s.Inputs)
	entry.way.plans[key], c.all[entry], c.bytes = entry, true, c.bytes+entry.bytes
}

func (c *Cache) wayFor(at site, inputs []Input) *way {
	ways := c.sites[at]
	if i := slices.IndexFunc(ways, func(w *way) bool { return slices.Equal(w.inputs, inputs) }); i >= 0 {
		return ways[i]
	}
	if len(ways) == mostWays {
		for _, entry := range ways[0].plans {
			c.drop(entry)
		}
	}
	w := &way{site: at, inputs: inputs, plans: map[string]*cached{}}
	c.sites[at] = append(c.sites[at], w)
	return w
}

func (c *Cache) drop(entry *cached) {
	entry.loan.Return()
	entry.empty()
	c.bytes -= entry.bytes
	delete(c.all, entry)
	w := entry.way
	if delete(w.plans, entry.key); len(w.plans) == 0 {
		if c.sites[w.site] = slices.DeleteFunc(c.sites[w.site], func(other *way) bool { return other == w }); len(c.sites[w.site]) == 0 {
			delete(c.sites, w.site)
		}
	}
}

// Clear drops every plan.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clear()
}

func (c *Cache) clear() {
	for entry := range c.all {
		entry.loan.Return()
		entry.empty()
	}
	c.table, c.sites, c.all, c.bytes = nil, nil, nil, 0
}

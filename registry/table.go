// Package registry maps (op, dtype, layout, backend) to kernels, and chooses the
// kernel for a call. A Runtime does this itself, so most programs need this
// package only for the types that appear in explanations and errors.
//
// [New] builds a [Table] from op definitions and backends. [Table.Lookup] finds
// an op, [Entry.Select] chooses one of its kernels, and [Entry.Explain] says why.
// A Table is immutable, so choosing takes no lock and never depends on timing.
// docs/architecture.md gives the rules of the choice.
package registry

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// Key identifies a kernel.
type Key struct {
	Op      string        `json:"op"`
	DType   attr.DataType `json:"dtype"`
	Layout  attr.Layout   `json:"layout"`
	Backend string        `json:"backend"`
}

func (k Key) String() string {
	parts := []string{k.Op, k.DType.String(), k.Layout.String()}
	if k.Backend != "" {
		parts = append(parts, k.Backend)
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// Backend is a source of kernels.
type Backend struct {
	Name     string
	Priority int
	Features []string // the CPU features that it needs; at equal priority, the backend with more wins
	Linked   bool     // it runs in the host, so no call is too small for it
	// Unavailable, unless empty, says why none of its kernels can be chosen.
	Unavailable string
	// Down says that it is unavailable through a fault, so its calls count as falling back.
	Down    bool
	Kernels []Kernel
	// WorkFor, if set, returns the least work that justifies copying that many bytes to the backend.
	// It can raise the minimum of any kernel whose MinWork is not 0.
	WorkFor func(bytes int) int

	needs int // how many features
}

// Kernel is one candidate. New fills in the Backend of its Key.
type Kernel struct {
	Key
	MinWork int                    // the least work that justifies a call into its process
	Knows   func(attr string) bool // nil means that it knows every attribute
	// Extensions names the op's extensions that it supports.
	Extensions []string
	// Standard and Custom say which op it is for, where a later standard op and a custom one may
	// share a name. With neither, it is for the one that Lookup finds.
	Standard, Custom bool
	Handle           any // whatever the host needs to run it
	// Features are the CPU features that it needs in addition to its backend's.
	// Precision, if set, is the dtype that it rounds its inputs to.
	Features  []string
	Precision attr.DataType
	// BatchOnly says that it takes only calls whose Query has InBatch set.
	BatchOnly bool
	// Unavailable, unless empty, says why it cannot be chosen.
	Unavailable string

	owner   *Backend
	needs   int    // how many features, with its backend's
	unknown uint64 // a bit for each attribute of the op that it does not know
	lacks   uint64 // and one for each extension that it does not handle
}

// Linked reports whether a kernel of a Table runs in the host.
func (k *Kernel) Linked() bool { return k.owner.Linked }

// Table is a set of ops and their kernels.
type Table struct {
	entries  map[string]*Entry
	shadowed map[string]*Entry // standard ops whose names custom ones have
	backends []*Backend        // best first
}

// Entry holds one op and its kernels.
type Entry struct {
	Op *meta.Op

	table   *Table
	kernels [][]*Kernel // by dtype, best first
	unknown uint64
}

// New builds a Table. Kernels of ops that are not among ops are left out: they
// come from a newer release. A custom op may have the name of a standard one
// whose Since is above 0.
func New(ops []*meta.Op, backends []Backend) *Table {
	t := &Table{entries: make(map[string]*Entry, len(ops)), shadowed: map[string]*Entry{}}
	for _, op := range ops {
		e := &Entry{Op: op, table: t}
		if other := t.entries[op.Name]; other != nil && other.Op.Since > op.Since {
			t.shadowed[op.Name] = other
		} else if other != nil && op.Since > other.Op.Since {
			t.shadowed[op.Name], e = e, other
		}
		t.entries[op.Name] = e
	}
	for _, b := range backends {
		b.Kernels, b.needs = slices.Clone(b.Kernels), countDistinct(b.Features)
		t.backends = append(t.backends, &b)
	}
	slices.SortStableFunc(t.backends, func(a, b *Backend) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(b.needs, a.needs), strings.Compare(a.Name, b.Name))
	})
	for _, b := range t.backends {
		for i := range b.Kernels {
			t.add(b, &b.Kernels[i])
		}
	}
	return t
}

func (t *Table) add(b *Backend, k *Kernel) {
	e := t.entries[k.Op]
	if standard := t.shadowed[k.Op]; k.Standard && standard != nil {
		e = standard
	}
	if e == nil || k.Custom && e.Op.Since > 0 {
		return
	}
	k.Backend, k.owner = b.Name, b
	k.needs = b.needs
	if len(k.Features) > 0 {
		k.needs = countDistinct(slices.Concat(b.Features, k.Features))
	}
	for i := range e.Op.Attrs {
		if k.Knows != nil && !k.Knows(e.Op.Attrs[i].Name) {
			k.unknown |= 1 << i
		}
	}
	for i, extension := range e.Op.Extensions {
		if !slices.Contains(k.Extensions, extension.Name) {
			k.lacks |= 1 << i
		}
	}
	e.unknown |= k.unknown
	for len(e.kernels) <= int(k.DType) {
		e.kernels = append(e.kernels, nil)
	}
	at, _ := slices.BinarySearchFunc(e.kernels[k.DType], k, rank)
	e.kernels[k.DType] = slices.Insert(e.kernels[k.DType], at, k)
}

// rank orders the kernels of one op and dtype, best first.
func rank(a, b *Kernel) int {
	return cmp.Or(
		cmp.Compare(b.owner.Priority, a.owner.Priority),
		trueFirst(a.Precision != 0, b.Precision != 0),
		cmp.Compare(b.needs, a.needs),
		strings.Compare(a.Backend, b.Backend),
		trueFirst(a.Layout != attr.AnyLayout, b.Layout != attr.AnyLayout),
		-1, // a was added earlier
	)
}

// trueFirst puts what is true before what is false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func countDistinct(features []string) int {
	distinct := map[string]bool{}
	for _, name := range features {
		distinct[strings.ToLower(name)] = true
	}
	return len(distinct)
}

// Lookup finds an op, or returns a *NotFoundError with the nearest name.
func (t *Table) Lookup(op string) (*Entry, error) {
	if e := t.entries[op]; e != nil {
		return e, nil
	}
	return nil, t.unknownOp(op)
}

// Standard is like Lookup, but finds the standard op even if a custom op has the same name.
func (t *Table) Standard(op string) (*Entry, error) {
	if e := t.shadowed[op]; e != nil {
		return e, nil
	}
	return t.Lookup(op)
}

// Ops returns the definitions that Lookup finds, sorted by name.
func (t *Table) Ops() []*meta.Op {
	ops := make([]*meta.Op, 0, len(t.entries))
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		ops = append(ops, t.entries[name].Op)
	}
	return ops
}

// CheckBackend returns a *NotFoundError unless a backend has the name.
func (t *Table) CheckBackend(name string) error {
	if t.backend(name) == nil {
		return t.unknownBackend(name)
	}
	return nil
}

func (t *Table) backend(name string) *Backend {
	for _, b := range t.backends {
		if b.Name == name {
			return b
		}
	}
	return nil
}

// Keys lists the op's kernels that can be chosen, by dtype and then best first.
func (e *Entry) Keys() []Key {
	var keys []Key
	for _, dtype := range attr.DataTypes() {
		for _, k := range e.candidates(dtype) {
			if k.owner.Unavailable == "" && k.Unavailable == "" && !slices.Contains(keys, k.Key) {
				keys = append(keys, k.Key)
			}
		}
	}
	return keys
}

// KnownToAll reports whether every kernel knows the op's i-th attribute, in
// which case a Query need not say whether it was changed.
func (e *Entry) KnownToAll(i int) bool { return e.unknown&(1<<i) == 0 }

// Registry holds the current Table. It is safe for concurrent use.
type Registry struct{ current atomic.Pointer[Table] }

// Table returns the Table last given to Swap.
func (r *Registry) Table() *Table { return r.current.Load() }

// Swap makes t current. Calls that hold the old Table finish with it.
func (r *Registry) Swap(t *Table) { r.current.Store(t) }

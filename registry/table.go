// Package registry maps (op, dtype, layout, backend) to kernels, and chooses
// among them. A Table never changes, so choosing takes no lock, and the choice
// never depends on timing.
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
	Linked   bool // it runs in the host, so no call is too small for it
	// Unavailable, unless empty, says why none of its kernels can be chosen.
	Unavailable string
	// Down says that it is unavailable through a fault, so its calls count as falling back.
	Down    bool
	Kernels []Kernel
}

// Kernel is one candidate. New fills in the Backend of its Key.
type Kernel struct {
	Key
	MinWork int                    // the smallest call that repays crossing into its process
	Knows   func(attr string) bool // nil means that it knows every attribute
	Handle  any                    // whatever the host needs to run it

	owner   *Backend
	unknown uint64 // a bit for each attribute of the op that it does not know
}

// Linked reports whether a kernel of a Table runs in the host.
func (k *Kernel) Linked() bool { return k.owner.Linked }

// Table is a set of ops and their kernels.
type Table struct {
	entries  map[string]*Entry
	backends []*Backend // best first
}

// Entry holds one op and its kernels.
type Entry struct {
	Op *meta.Op

	table   *Table
	kernels [attr.BFloat16 + 1][]*Kernel // by dtype, best first
	unknown uint64
}

// New builds a Table. Kernels of ops that are not among ops are left out: they
// come from a newer release.
func New(ops []*meta.Op, backends []Backend) *Table {
	t := &Table{entries: make(map[string]*Entry, len(ops))}
	for _, op := range ops {
		t.entries[op.Name] = &Entry{Op: op, table: t}
	}
	for _, b := range backends {
		b.Kernels = slices.Clone(b.Kernels)
		t.backends = append(t.backends, &b)
	}
	slices.SortStableFunc(t.backends, func(a, b *Backend) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), strings.Compare(a.Name, b.Name))
	})
	for _, b := range t.backends {
		// Within a backend, an exact layout beats ALL_LAYOUT.
		for _, exact := range []bool{true, false} {
			for i := range b.Kernels {
				if k := &b.Kernels[i]; exact == (k.Layout != attr.AnyLayout) {
					t.add(b, k)
				}
			}
		}
	}
	return t
}

func (t *Table) add(b *Backend, k *Kernel) {
	e := t.entries[k.Op]
	if e == nil || int(k.DType) >= len(e.kernels) {
		return
	}
	k.Backend, k.owner = b.Name, b
	for i := range e.Op.Attrs {
		if k.Knows != nil && !k.Knows(e.Op.Attrs[i].Name) {
			k.unknown |= 1 << i
		}
	}
	e.unknown |= k.unknown
	e.kernels[k.DType] = append(e.kernels[k.DType], k)
}

// Lookup finds an op, or returns a *NotFoundError with the nearest name.
func (t *Table) Lookup(op string) (*Entry, error) {
	if e := t.entries[op]; e != nil {
		return e, nil
	}
	return nil, t.unknownOp(op)
}

// Ops returns the definitions, sorted by name.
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
		for _, k := range e.kernels[dtype] {
			if k.owner.Unavailable == "" {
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

package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Description is what a host knows of a backend.
type Description struct {
	Name, Version string
	Priority      int
	Features      []string
	Kernels       []Kernel
	Ops           []kernelapi.CustomOp
	Compiles      bool // it is a kernelapi.Compiler
}

// Kernel is what a host knows of a kernel.
type Kernel struct {
	Op        string
	DType     attr.DataType
	Layout    attr.Layout
	MinWork   int
	Declines  bool // it has an Accept function
	Packs     bool // it has a Pack function
	BatchOnly bool
	Attrs     []string // the attributes in the op's definition when the backend was built
	// AnyAttrs says that the backend was built with no definition of the op, as
	// with one that a host program registers, and takes whatever comes.
	AnyAttrs bool
	// Standard says that it is known to be for a standard op, and not for a custom one of the same name.
	Standard   bool
	Extensions []string      // those of the op's that it handles
	Features   []string      // that it needs beyond the backend's
	Precision  attr.DataType // what it may round its inputs to, or 0
	// Withdrawn, unless empty, says why the backend took the kernel back when it started.
	Withdrawn string
}

// Knows reports whether the kernel may be offered the attribute.
func (k *Kernel) Knows(name string) bool { return k.AnyAttrs || slices.Contains(k.Attrs, name) }

// Known returns a copy of attrs without those that the kernel does not know.
func (k *Kernel) Known(attrs meta.Attrs) meta.Attrs {
	return slices.DeleteFunc(slices.Clone(attrs), func(a meta.NamedAttr) bool { return !k.Knows(a.Name) })
}

// Definitions returns the standard ops and the backend's own, by name.
func (d *Description) Definitions() map[string]*meta.Op {
	ops := maps.Clone(standard.Ops())
	for i := range d.Ops {
		ops[d.Ops[i].Name] = &d.Ops[i].Op
	}
	return ops
}

// Origin says whether the backend leaves an op to the standard definition, and
// if so, whether that came after the first release.
func (d *Description) Origin(op string) (isStandard, later bool) {
	definition, isStandard := standard.Ops()[op]
	isStandard = isStandard && !slices.ContainsFunc(d.Ops, func(own kernelapi.CustomOp) bool { return own.Name == op })
	return isStandard, isStandard && definition.Since > 0
}

// IsLater reports whether a host of the first release would misread a kernel.
func (d *Description) IsLater(k *Kernel) bool {
	_, later := d.Origin(k.Op)
	return later || k.DType > attr.BFloat16 || len(k.Features) > 0 || k.Precision != 0 || k.BatchOnly
}

// laterLast orders kernels as the protocol numbers them.
func laterLast(from kernelapi.Description) []kernelapi.Kernel {
	d := Description{Ops: from.Ops}
	var first, later []kernelapi.Kernel
	for _, k := range from.Kernels {
		if d.IsLater(&Kernel{Op: k.Op, DType: k.DType, Features: k.Features, Precision: k.Precision, BatchOnly: k.BatchOnly}) {
			later = append(later, k)
		} else {
			first = append(first, k)
		}
	}
	return append(first, later...)
}

func describe(from kernelapi.Description, compiles bool) (Description, error) {
	d := Description{
		Name: from.Name, Version: from.Version, Priority: from.Priority, Features: from.Features, Ops: slices.Clone(from.Ops),
		Kernels: make([]Kernel, len(from.Kernels)), Compiles: compiles,
	}
	for i := range d.Ops {
		d.Ops[i].Since = 0 // it may be a copy of a standard op
	}
	known := map[string][]string{}
	for name, op := range d.Definitions() {
		known[name] = make([]string, len(op.Attrs))
		for i := range op.Attrs {
			known[name][i] = op.Attrs[i].Name
		}
	}
	for i, k := range from.Kernels {
		switch {
		case k.Run == nil && !k.BatchOnly:
			return d, fmt.Errorf("backend %s: the %v kernel for %q has no Run function", d.Name, k.DType, k.Op)
		case k.BatchOnly && (k.Run != nil || k.Pack != nil):
			return d, fmt.Errorf("backend %s: the %v kernel for %q is BatchOnly, so its Run or Pack would never be called", d.Name, k.DType, k.Op)
		}
		attrs, defined := known[k.Op]
		d.Kernels[i] = Kernel{
			Op: k.Op, DType: k.DType, Layout: k.Layout, MinWork: k.MinWork,
			Declines: k.Accept != nil, Packs: k.Pack != nil, Attrs: attrs, AnyAttrs: !defined, Extensions: k.Extensions,
			Features: k.Features, Precision: k.Precision, BatchOnly: k.BatchOnly,
		}
		d.Kernels[i].Standard, _ = d.Origin(k.Op)
	}
	return d, d.Validate()
}

// Validate reports the first thing that is wrong with d.
func (d *Description) Validate() error {
	switch {
	case !isLabel(d.Name):
		return fmt.Errorf("the backend's name is %.80q; want 1 to %d lower-case letters, digits, '_', '-' or '.'", d.Name, maxLabel)
	case d.Name == attr.CPU().Name || d.Name == attr.Place{}.String():
		return fmt.Errorf("a backend cannot be named %q, which as a place leaves the choice to the host", d.Name)
	}
	if err := d.validateParts(); err != nil {
		return fmt.Errorf("backend %s: %w", d.Name, err)
	}
	return nil
}

func (d *Description) validateParts() error {
	if err := validateFeatures(d.Features); err != nil {
		return err
	}
	type key struct {
		op      string
		dtype   attr.DataType
		layout  attr.Layout
		variant string
	}
	keys := make(map[key]bool, len(d.Kernels))
	for i, k := range d.Kernels {
		switch err := meta.CheckName(k.Op); {
		case err != nil:
			return fmt.Errorf("the op of kernel %d: %w", i, err)
		case k.Withdrawn != "":
		case k.DType.Size() == 0:
			return fmt.Errorf("a kernel for %s has the dtype %v; want a type of element, such as float32", k.Op, k.DType)
		case !k.Layout.Valid():
			return fmt.Errorf("a kernel for %s has the unknown layout %v", k.Op, k.Layout)
		case k.BatchOnly && !d.Compiles:
			return fmt.Errorf("a kernel for %s serves only within a batch, but the backend has nothing that compiles one", k.Op)
		case k.MinWork < 0:
			return fmt.Errorf("a kernel for %s has the MinWork %d; want 0 or more", k.Op, k.MinWork)
		case keys[key{k.Op, k.DType, k.Layout, k.Variant()}]:
			return fmt.Errorf("there are two kernels for (%s, %v, %v)", k.Op, k.DType, k.Layout)
		}
		keys[key{k.Op, k.DType, k.Layout, k.Variant()}] = true
		if err := k.validateVariant(); err != nil {
			return fmt.Errorf("a kernel for %s: %w", k.Op, err)
		}
		for _, name := range slices.Concat(k.Attrs, k.Extensions) {
			if err := meta.CheckName(name); err != nil {
				return fmt.Errorf("an attribute or extension of a kernel for %s: %w", k.Op, err)
			}
		}
	}
	defined := map[string]bool{}
	for i := range d.Ops {
		op := &d.Ops[i]
		if err := op.Validate(); err != nil {
			return err
		}
		if defined[op.Name] {
			return fmt.Errorf("op %s is defined twice", op.Name)
		}
		defined[op.Name] = true
		for n, c := range op.Cases {
			if err := validateCase(c); err != nil {
				return fmt.Errorf("op %s: case %d (%q): %w", op.Name, n, c.Name, err)
			}
		}
	}
	return nil
}

func validateCase(c kernelapi.Case) error {
	if !(c.AbsTolerance >= 0 && c.RelTolerance >= 0) {
		return fmt.Errorf("the tolerances are %v and %v; want 0 or more", c.AbsTolerance, c.RelTolerance)
	}
	for i, t := range slices.Concat(c.In, c.Want) {
		if i < len(c.In) && !t.Present() {
			continue
		}
		if err := t.Check(meta.Config{Runtime: true}); err != nil {
			return err
		}
		if err := t.LoD.Check(t.Dims); err != nil {
			return err
		}
		if want := t.Len() * t.DType.Size(); len(t.Data) != want {
			return fmt.Errorf("a tensor %v has %d bytes; want %d", t.Tensor, len(t.Data), want)
		}
	}
	return nil
}

const maxLabel = 64

func isLabel(s string) bool {
	return s != "" && len(s) <= maxLabel && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789_-.") == ""
}

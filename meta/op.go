package meta

import (
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
)

// Op is the one definition of an op. It feeds validation, the typed functions,
// opsctl and the op reference.
type Op struct {
	Name    string
	Doc     string // one sentence that starts with a verb, such as "adds x and y."
	Example string // arguments for opsctl run

	Inputs  []Input
	Attrs   []Attr
	Outputs []Output

	// DTypes are those that the kernel key may have. None means all.
	DTypes DTypeSet
	// DTypeFrom and LayoutFrom name the input, attribute or output that gives
	// the kernel key its dtype and layout. The default is the first input, or
	// failing that the first output.
	DTypeFrom, LayoutFrom string

	// Infer checks the call and describes every output.
	Infer func(*Call) error
	// Work estimates the steps that a call takes, given its outputs too. The
	// default is the number of elements in its largest tensor.
	Work func(*Call) int

	// Exact says that the bundled backends all give the same bits.
	Exact bool
	// Bound limits the error of any backend. With none, all must give the same bits.
	Bound Bound

	// Elementwise says that each output element depends only on the input
	// elements at its place, so the output may overwrite an input of its shape.
	Elementwise bool
	// InPlace says that the output is the first input itself.
	InPlace bool
	// View says that the output shares the first input's memory, and no kernel runs.
	View bool
	// Random says that the host replaces a "seed" attribute of 0 before a kernel runs.
	Random bool
	// KeepsAxes says that the result depends on the order of the axes, so the
	// tensors must not be converted to reach a kernel for another layout.
	KeepsAxes bool
}

// Input declares a tensor that an op takes.
type Input struct {
	Name, Doc string
	Optional  bool
	// List takes one or more tensors. Only the last input may be a list.
	List bool
	// MetaOnly says that the elements are never read, so kernels get none.
	MetaOnly bool
	// Promote has the host cast all inputs so marked to their common dtype.
	Promote bool
	// KeepsAxes exempts the input, such as a filter, from layout conversion.
	KeepsAxes bool
}

// Attr declares an attribute that an op takes.
type Attr struct {
	Name, Doc string
	Kind      attr.Kind
	Default   attr.Attribute // none makes the attribute required
	Choices   []string       // for a string: the values allowed, matched in any letter case
	// Positional makes an attribute with a default a parameter of the typed function.
	Positional bool
}

// Required declares an attribute of type T that every call must give.
func Required[T attr.Alternative](name, doc string) Attr {
	var zero T
	return Attr{Name: name, Doc: doc, Kind: attr.Of(zero).Kind()}
}

// Optional declares an attribute of type T with a default.
func Optional[T attr.Alternative](name string, value T, doc string) Attr {
	return Attr{Name: name, Doc: doc, Kind: attr.Of(value).Kind(), Default: attr.Of(value)}
}

// Output declares a tensor that an op gives.
type Output struct {
	Name, Doc string
	// List gives as many tensors as Infer asks for. A list must be the only output.
	List bool
}

// Bound is the most that an output element may differ from the true value:
//
//	(Epsilons + PerTerm*terms) * epsilon * magnitude
//
// Here epsilon is the distance from 1 to the next number of the output's dtype,
// and terms is the call's work divided by its number of output elements.
type Bound struct {
	Epsilons, PerTerm float64
	Of                Magnitude
}

// Magnitude says what an error is measured against.
type Magnitude uint8

// The magnitudes. None is taken as less than the dtype's smallest normal number.
const (
	OfResult        Magnitude = iota // the element's own size
	OfResultOrOne                    // that, but at least 1
	OfTerms                          // the element's size if every input element were positive
	OfLargestResult                  // the size of the output's largest element, but at least 1
)

// DTypeSet is a set of data types.
type DTypeSet uint32

// Common sets.
const (
	Integers  DTypeSet = 1<<(attr.Int64+1) - 1<<attr.Uint8
	Floats    DTypeSet = 1<<attr.Float16 | 1<<attr.BFloat16 | 1<<attr.Float32 | 1<<attr.Float64
	Complexes DTypeSet = 1<<attr.Complex64 | 1<<attr.Complex128
	Reals              = Integers | Floats
	Numbers            = Reals | Complexes
	AllDTypes          = Numbers | 1<<attr.Bool
)

// SetOf returns the set of dtypes.
func SetOf(dtypes ...attr.DataType) (set DTypeSet) {
	for _, d := range dtypes {
		set |= 1 << d
	}
	return set
}

// Has reports whether d is in the set.
func (s DTypeSet) Has(d attr.DataType) bool { return s&(1<<d) != 0 }

// List returns the members.
func (s DTypeSet) List() []attr.DataType {
	return slices.DeleteFunc(attr.DataTypes(), func(d attr.DataType) bool { return !s.Has(d) })
}

func (s DTypeSet) String() string {
	var names []string
	for _, d := range s.List() {
		names = append(names, d.String())
	}
	return strings.Join(names, ", ")
}

// InputIndex returns the position of the named input, or -1.
func (op *Op) InputIndex(name string) int {
	for i := range op.Inputs {
		if op.Inputs[i].Name == name {
			return i
		}
	}
	return -1
}

// AttrIndex returns the position of the named attribute, or -1.
func (op *Op) AttrIndex(name string) int {
	for i := range op.Attrs {
		if op.Attrs[i].Name == name {
			return i
		}
	}
	return -1
}

// InputAt declares a call's i-th tensor: the members of a list share one Input.
func (op *Op) InputAt(i int) *Input { return &op.Inputs[min(i, len(op.Inputs)-1)] }

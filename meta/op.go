package meta

import (
	"strconv"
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

	// Since is 0 for the standard ops of the first release and for custom ops, and 1 for the standard ops
	// that came later. A backend may define an op with the name of a later one.
	Since int
	// Extensions are the forms that a standard op gained after its release.
	Extensions []Extension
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

// Signature lists the op's arguments, as in "(x, scale=1, bias=0)".
func (op *Op) Signature() string {
	var names []string
	for _, in := range op.Inputs {
		switch {
		case in.List:
			names = append(names, in.Name+"...")
		case in.Optional:
			names = append(names, "["+in.Name+"]")
		default:
			names = append(names, in.Name)
		}
	}
	for _, a := range op.Attrs {
		if a.Default.Kind() == attr.KindNone {
			names = append(names, a.Name)
		} else {
			names = append(names, a.Name+"="+quoteIfUnprintable(a.Default.String()))
		}
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// quoteIfUnprintable is for a default, which may be any string that a plugin chose.
func quoteIfUnprintable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.Quote(text)
	}
	return text
}

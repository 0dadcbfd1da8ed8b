package tensortext

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// mostShown bounds what a verb prints. NumPy abridges no short axis, and so shows millions of elements at a high rank.
const mostShown = 10_000

// Print writes a tensor for fmt. The verbs for strings apply to what Format gives, and those for numbers to each element.
func Print(f fmt.State, verb rune, m *meta.Tensor, data []byte) {
	directive := fmt.FormatString(f, verb)
	switch word := wordFor(directive, verb, m.DType); {
	case verb == 'v' && f.Flag('#'):
		values := strings.Join(strings.Fields(format(m.DType, m.Dims, data, mostShown, nil)), " ")
		fmt.Fprintf(f, "opkit.Tensor(%v, %s)", *m, values)
	case verb == 'v' || verb == 's' || verb == 'q':
		fmt.Fprintf(f, directive, Format(m.DType, m.Dims, data))
	case word == nil:
		fmt.Fprintf(f, "%%!%c(*opkit.Tensor=%v)", verb, *m)
	default:
		fmt.Fprint(f, format(m.DType, m.Dims, data, mostShown, word))
	}
}

// wordFor returns what prints an element by a directive such as %.2f, or nil if its verb does not suit dtype.
func wordFor(directive string, verb rune, dtype attr.DataType) func(attr.Scalar) string {
	isWhole, forFloats := dtype == attr.Bool || dtype.IsInteger(), strings.ContainsRune("eEfFgG", verb)
	var value func(attr.Scalar) any
	switch {
	case verb == 't' && dtype == attr.Bool:
		value = as[bool]
	case isWhole && forFloats:
		value = func(s attr.Scalar) any { exact, _ := new(big.Float).SetString(fmt.Sprint(whole(s))); return exact }
	case isWhole && strings.ContainsRune("bcdoOxXU", verb):
		value = whole
	case isWhole || !forFloats && !strings.ContainsRune("bxX", verb):
		return nil
	case dtype == attr.Float64:
		value = as[float64]
	case dtype == attr.Complex64:
		value = as[complex64]
	case dtype == attr.Complex128:
		value = as[complex128]
	default:
		value = as[float32]
	}
	return func(s attr.Scalar) string { return fmt.Sprintf(directive, value(s)) }
}

// as converts s to a type that holds it.
func as[T attr.Element](s attr.Scalar) any {
	value, _ := attr.ScalarAs[T](s)
	return value
}

func whole(s attr.Scalar) any {
	if s.DType().IsSigned() {
		return as[int64](s)
	}
	return as[uint64](s)
}

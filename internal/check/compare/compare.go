// Package compare decides whether a kernel's outputs are right, element by element.
package compare

import (
	"bytes"
	"fmt"
	"math"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/kernelapi"
)

// Difference says how a tensor differs from the one expected.
type Difference struct {
	Tensor       string
	Count, Total int        // of elements
	First        []Mismatch // the first few
}

// Mismatch is one wrong element.
type Mismatch struct {
	At               int   // in row-major order
	Index            []int // along each axis
	Expected, Actual attr.Scalar
	Allowed          float64 // the error allowed; 0 when the bits must be equal
}

func (d *Difference) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d of %d elements of %s differ", d.Count, d.Total, d.Tensor)
	for _, m := range d.First {
		fmt.Fprintf(&text, "\n  %s%v: expected %s", d.Tensor, attr.Ints(m.Index...), m.Expected.Text())
		if m.Allowed > 0 {
			fmt.Fprintf(&text, " ± %.2g", m.Allowed)
		}
		fmt.Fprintf(&text, ", actual %s", m.Actual.Text())
	}
	return text.String()
}

func (d *Difference) add(want, got *kernelapi.Tensor, at int, allowed float64) {
	const shown = 4
	if d.Count++; d.Count > shown {
		return
	}
	index := make([]int, got.Rank())
	for axis, rest := got.Rank()-1, at; axis >= 0; axis-- {
		index[axis], rest = rest%got.Dims[axis], rest/got.Dims[axis]
	}
	d.First = append(d.First, Mismatch{
		At: at, Index: index, Allowed: allowed,
		Expected: attr.ScalarAt(want.DType, want.Data, at), Actual: attr.ScalarAt(got.DType, got.Data, at),
	})
}

func (d *Difference) orNil() error {
	if d.Count == 0 {
		return nil
	}
	return d
}

// Bits returns a *Difference unless got has the same bits as want, taking all
// NaNs to be equal. The tensors must have one dtype and size.
func Bits(name string, want, got kernelapi.Tensor) error {
	if want.DType != got.DType || len(want.Data) != len(got.Data) {
		return fmt.Errorf("%s is %v; expected %v", name, got.Tensor, want.Tensor)
	}
	if bytes.Equal(want.Data, got.Data) {
		return nil
	}
	d := Difference{Tensor: name, Total: got.Len()}
	part := cases.Part(got.DType)
	size, width := got.DType.Size(), part.Size()
	for i := range d.Total {
		for at := i * size; at < (i+1)*size; at += width {
			a, b := want.Data[at:at+width], got.Data[at:at+width]
			if !bytes.Equal(a, b) && (!isNaN(part, a) || !isNaN(part, b)) {
				d.add(&want, &got, i, 0)
				break
			}
		}
	}
	return d.orNil()
}

func isNaN(dtype attr.DataType, element []byte) bool {
	return math.IsNaN(attr.ScalarAt(dtype, element, 0).Float())
}

// Within returns a *Difference unless each element of got is within allowed(i) of
// want, which may have a wider dtype. For complex numbers, i counts their parts.
func Within(name string, want, got kernelapi.Tensor, allowed func(i int) float64) error {
	wanted, actual := float64s(want), float64s(got)
	if len(wanted) != len(actual) {
		return fmt.Errorf("%s is %v; expected %v", name, got.Tensor, want.Tensor)
	}
	d := Difference{Tensor: name, Total: got.Len()}
	parts, largest := len(actual)/max(d.Total, 1), limitsOf(got.DType).largest
	for at := range d.Total {
		for i := at * parts; i < (at+1)*parts; i++ {
			if limit := allowed(i); !near(wanted[i], actual[i], limit, largest) {
				d.add(&want, &got, at, limit)
				break
			}
		}
	}
	return d.orNil()
}

func near(want, got, allowed, largest float64) bool {
	switch {
	case math.IsNaN(want):
		return math.IsNaN(got)
	case math.IsInf(want, 0):
		return got == want
	case math.IsInf(got, 0): // right if a value that is allowed overflows
		return want*math.Copysign(1, got)+allowed > largest
	}
	return got == want || math.Abs(got-want) <= allowed
}

// float64s returns a copy of t's elements, with two parts for each complex one.
func float64s(t kernelapi.Tensor) []float64 {
	part := cases.Part(t.DType)
	values := make([]float64, len(t.Data)/part.Size())
	switch part {
	case attr.Float64:
		copy(attr.Bytes(values), t.Data)
	case attr.Float32:
		for i, v := range attr.Elements[float32](t.Data) {
			values[i] = float64(v)
		}
	default:
		for i := range values {
			values[i] = attr.ScalarAt(part, t.Data, i).Float()
		}
	}
	return values
}

type limits struct{ epsilon, smallestNormal, largest float64 }

func limitsOf(dtype attr.DataType) limits {
	switch cases.Part(dtype) {
	case attr.Float16:
		return limits{0x1p-10, 0x1p-14, 65504}
	case attr.BFloat16:
		return limits{0x1p-7, 0x1p-126, 0x1.fep127}
	case attr.Float32:
		return limits{0x1p-23, 0x1p-126, math.MaxFloat32}
	}
	return limits{0x1p-52, 0x1p-1022, math.MaxFloat64}
}

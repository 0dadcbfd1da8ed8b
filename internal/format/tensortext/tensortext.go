// Package tensortext prints tensors as NumPy's str prints arrays, and writes and reads them as JSON.
package tensortext

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
)

// NumPy's default print options.
const (
	threshold = 1000 // a tensor with more elements is abridged
	edgeItems = 3    // to this many at each end of every axis
	lineWidth = 75
	precision = 8
)

// gap stands, in a list of indices, for those left out.
const gap = -1

// Format returns the text of a tensor, given its row-major, little-endian data.
// It reads only the elements that it shows.
func Format(dtype attr.DataType, dims []int, data []byte) string {
	return format(dtype, dims, data, math.MaxInt, nil)
}

// format is Format with a limit on the elements that it shows. Unless word is nil, it prints each of them.
func format(dtype attr.DataType, dims []int, data []byte, most int, word func(attr.Scalar) string) string {
	if slices.Contains(dims, 0) {
		return "[]"
	}
	size := dtype.Size()
	if !fills(data, size, dims) {
		return fmt.Sprintf("<%d bytes are not a tensor of %v%v>", len(data), dtype, dims)
	}
	if len(dims) == 0 && word != nil {
		return word(attr.ScalarAt(dtype, data, 0))
	} else if len(dims) == 0 {
		return formatScalar(attr.ScalarAt(dtype, data, 0))
	}
	shown := make([][]int, len(dims))
	count := 1
	for axis, dim := range slices.Backward(dims) {
		if shown[axis] = shownIndices(dim, len(data)/size > threshold); count*len(shown[axis]) > most {
			shown[axis] = []int{0, gap}
		} else {
			count *= len(shown[axis])
		}
	}
	var p printer
	if elements := gather(nil, dtype, data, dims, shown); word == nil {
		p.words = formatElements(dtype, elements)
	} else {
		p.words = alignWords(elements, word)
	}
	p.print(shown, 1)
	return string(p.text)
}

// fills reports whether data has exactly the elements that dims call for.
func fills(data []byte, elementSize int, dims []int) bool {
	rest := len(data)
	for _, dim := range dims {
		if dim <= 0 || rest%dim != 0 {
			return false
		}
		rest /= dim
	}
	return rest == elementSize && rest > 0
}

func shownIndices(dim int, abridge bool) (indices []int) {
	for i := 0; i < dim; i++ {
		if abridge && i == edgeItems && dim > 2*edgeItems {
			indices, i = append(indices, gap), dim-edgeItems
		}
		indices = append(indices, i)
	}
	return indices
}

// gather appends each element that is shown.
func gather(elements []attr.Scalar, dtype attr.DataType, data []byte, dims []int, shown [][]int) []attr.Scalar {
	if len(dims) == 0 {
		return append(elements, attr.ScalarAt(dtype, data, 0))
	}
	stride := len(data) / dims[0]
	for _, i := range shown[0] {
		if i != gap {
			elements = gather(elements, dtype, data[i*stride:][:stride], dims[1:], shown[1:])
		}
	}
	return elements
}

// A printer lays words out in nested brackets.
type printer struct {
	words []string // those still to print
	text  []byte
}

// print prints one bracketed list, the depth-th from the outside.
func (p *printer) print(shown [][]int, depth int) {
	p.text = append(p.text, '[')
	for n, i := range shown[0] {
		if len(shown) == 1 {
			p.printWord(i, n == 0, depth)
			continue
		}
		if n > 0 {
			p.breakLine(len(shown)-1, depth)
		}
		if i == gap {
			p.text = append(p.text, "..."...)
		} else {
			p.print(shown[1:], depth+1)
		}
	}
	p.text = append(p.text, ']')
}

func (p *printer) printWord(index int, first bool, depth int) {
	word := "..."
	if index != gap {
		word, p.words = p.words[0], p.words[1:]
	}
	if !first {
		p.text = append(p.text, ' ')
		column := len(p.text) - bytes.LastIndexByte(p.text, '\n') - 1
		if column+len(word)+depth > lineWidth { // Every closing bracket must fit too.
			p.breakLine(1, depth)
		}
	}
	p.text = append(p.text, word...)
}

func (p *printer) breakLine(newlines, indent int) {
	p.text = append(bytes.TrimRight(p.text, " "), strings.Repeat("\n", newlines)+strings.Repeat(" ", indent)...)
}

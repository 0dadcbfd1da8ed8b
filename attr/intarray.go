package attr

import (
	"strconv"
	"strings"
)

// IntArray is a list of 64-bit integers, such as a shape, that may come from a tensor.
type IntArray struct {
	Values []int
	// FromTensor says that the values were read from a tensor. While a graph is
	// being built, only their number is to be relied on.
	FromTensor bool
}

// Ints returns the IntArray of values.
func Ints(values ...int) IntArray { return IntArray{Values: values} }

// ParseIntArray reads "[2,3]", "2,3", or "int64:[2,3]" for values held in a tensor.
func ParseIntArray(text string) (IntArray, error) {
	if strings.Contains(text, ":") {
		literal, err := ParseLiteral(text)
		if err != nil {
			return IntArray{}, err
		}
		return IntArrayFromTensors(literal)
	}
	values, err := parseList(text, func(item string) (int, error) {
		n, err := parseAs[int64](item)
		return int(n), err
	})
	return IntArray{Values: values}, err
}

func (a IntArray) String() string {
	if a.FromTensor {
		return "int64:" + formatList(a.Values, strconv.Itoa)
	}
	return formatList(a.Values, strconv.Itoa)
}

package tensortext

import (
	"math"
	"strings"

	"github.com/opkit/opkit/attr"
)

// formatElements returns a word for each element, all of one width.
func formatElements(dtype attr.DataType, elements []attr.Scalar) []string {
	kind := floatKindOf(dtype)
	reals, imaginaries := make([]float64, len(elements)), make([]float64, len(elements))
	for i, element := range elements {
		reals[i], imaginaries[i] = element.Float(), imag(element.Complex())
	}
	switch {
	case dtype.IsComplex():
		words := kind.formatAll(reals, false)
		for i, imaginary := range kind.formatAll(imaginaries, true) {
			digits := strings.TrimRight(imaginary, " ")
			words[i] += digits + "j" + imaginary[len(digits):]
		}
		return words
	case dtype.IsFloat():
		return kind.formatAll(reals, false)
	}
	if dtype == attr.Bool {
		return alignWords(elements, func(s attr.Scalar) string { return padLeft(formatScalar(s), len("False")) })
	}
	return alignWords(elements, formatScalar)
}

func alignWords(elements []attr.Scalar, word func(attr.Scalar) string) []string {
	words, width := make([]string, len(elements)), 0
	for i, element := range elements {
		words[i] = word(element)
		width = max(width, len(words[i]))
	}
	for i := range words {
		words[i] = padLeft(words[i], width)
	}
	return words
}

// formatScalar formats a tensor of rank 0.
func formatScalar(s attr.Scalar) string {
	dtype := s.DType()
	kind, re, im := floatKindOf(dtype), s.Float(), imag(s.Complex())
	switch {
	case dtype == attr.Bool && re != 0:
		return "True"
	case dtype == attr.Bool:
		return "False"
	case dtype.IsInteger():
		return s.Text()
	case dtype.IsFloat():
		return kind.formatAlone(re, ".0")
	case re == 0 && !math.Signbit(re):
		return kind.formatAlone(im, "") + "j"
	}
	return "(" + kind.formatAlone(re, "") + withSign(kind.formatAlone(im, "")) + "j)"
}

func withSign(number string) string {
	if number[0] == '-' {
		return number
	}
	return "+" + number
}

func padLeft(s string, width int) string { return strings.Repeat(" ", max(width-len(s), 0)) + s }

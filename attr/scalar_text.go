package attr

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// ParseScalar reads a Scalar. A bare value is a bool, an int64 (a uint64 if
// too large), a float64 or a complex128, as in "true", "3", "0.5" and "1+2j".
// "float32(0.5)" names the type, and "int64:3" is a value held in a tensor.
func ParseScalar(text string) (Scalar, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, ":") {
		literal, err := ParseLiteral(text)
		if err != nil {
			return Scalar{}, err
		}
		return ScalarFromTensor(literal)
	}
	name, inner, typed := strings.Cut(text, "(")
	if !typed || name == "" || !strings.HasSuffix(inner, ")") {
		return parseNumber(text)
	}
	dtype, err := ParseDataType(name)
	if err != nil {
		return Scalar{}, err
	}
	return parseElement(inner[:len(inner)-1], dtype)
}

// parseElement reads a bare value that must fit dtype.
func parseElement(text string, dtype DataType) (Scalar, error) {
	text = strings.TrimSpace(text)
	if dtype == Float32 || dtype == Float64 {
		// Reading at the final width rounds once, and keeps the sign of "-0".
		if f, err := strconv.ParseFloat(text, 8*dtype.Size()); err == nil {
			return floatScalar(dtype, f), nil
		}
	}
	s, err := parseNumber(text)
	if err != nil && dtype == Bool {
		return s, invalidf("%s is neither true nor false", quote(text))
	} else if err != nil {
		return s, err
	}
	if text == "-0" {
		s = floatScalar(Float64, math.Copysign(0, -1))
	}
	return s.To(dtype)
}

func parseNumber(text string) (Scalar, error) {
	lower := strings.ToLower(text)
	if lower == "true" || lower == "false" {
		return boolScalar(lower == "true"), nil
	}
	if n, err := strconv.ParseInt(lower, 10, 64); err == nil {
		return ScalarOf(n), nil
	} else if n, err := strconv.ParseUint(strings.TrimPrefix(lower, "+"), 10, 64); err == nil {
		return ScalarOf(n), nil
	}
	f, err := strconv.ParseFloat(lower, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return Scalar{}, invalidf("%s is too large for any dtype", quote(text))
	case err == nil && f == math.MinInt64 && !strings.ContainsAny(lower, ".ep"):
		// An integer just below the int64 range must not round into it.
		return ScalarOf(math.Nextafter(f, math.Inf(-1))), nil
	case err == nil:
		return ScalarOf(f), nil
	}
	if c, err := strconv.ParseComplex(strings.Replace(lower, "j", "i", 1), 128); err == nil {
		return ScalarOf(c), nil
	}
	if strings.ContainsAny(text, " \t\n;") {
		return Scalar{}, invalidf("%s is not a number; in a list, put commas between numbers", quote(text))
	}
	return Scalar{}, invalidf("%s is not a number", quote(text))
}

// String gives the form that ParseScalar reads back, with the same type.
func (s Scalar) String() string {
	text := s.Text()
	switch {
	case s.fromTensor:
		return s.dtype.String() + ":" + text
	case s.dtype == Float64 && !strings.ContainsAny(text, ".en"):
		return text + ".0"
	case s.dtype == Undefined, s.dtype == Bool, s.dtype == Int64, s.dtype == Float64, s.dtype == Complex128:
		return text
	}
	return s.dtype.String() + "(" + text + ")"
}

// Text gives the value alone, in the fewest digits that identify it in its type.
func (s Scalar) Text() string {
	switch {
	case s.dtype == Undefined:
		return "undefined"
	case s.dtype == Bool:
		return strconv.FormatBool(s.re != 0)
	case s.dtype.IsSigned():
		return strconv.FormatInt(int64(s.re), 10)
	case s.dtype.IsInteger():
		return strconv.FormatUint(s.re, 10)
	case s.dtype.IsFloat():
		return formatFloat(s.Float(), s.dtype)
	}
	im := formatFloat(imag(s.Complex()), s.dtype)
	if im[0] != '-' {
		im = "+" + im
	}
	return formatFloat(s.Float(), s.dtype) + im + "j"
}

func formatFloat(f float64, dtype DataType) string {
	switch {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case dtype == Float32 || dtype == Complex64:
		return strconv.FormatFloat(f, 'g', -1, 32)
	case dtype == Float64 || dtype == Complex128 || f == math.Trunc(f) && math.Abs(f) < 1e6:
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	for digits := 1; ; digits++ {
		text := strconv.FormatFloat(f, 'g', digits, 64)
		back, _ := strconv.ParseFloat(text, 64)
		if dtype == Float16 && NewF16(back) == NewF16(f) || dtype == BFloat16 && NewBF16(back) == NewBF16(f) {
			return text
		}
	}
}

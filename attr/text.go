package attr

import (
	"strconv"
	"strings"
)

// Parse reads an Attribute of the given kind from the form that String gives.
// The brackets around a list are optional.
func Parse(kind Kind, text string) (Attribute, error) {
	switch kind {
	case KindBool:
		return lift(parseAs[bool](text))
	case KindInt32:
		return lift(parseAs[int32](text))
	case KindInt64:
		return lift(parseAs[int64](text))
	case KindFloat32:
		return lift(parseAs[float32](text))
	case KindFloat64:
		return lift(parseAs[float64](text))
	case KindString:
		return Of(text), nil
	case KindBools:
		return lift(parseList(text, parseAs[bool]))
	case KindInt32s:
		return lift(parseList(text, parseAs[int32]))
	case KindInt64s:
		return lift(parseList(text, parseAs[int64]))
	case KindFloat32s:
		return lift(parseList(text, parseAs[float32]))
	case KindFloat64s:
		return lift(parseList(text, parseAs[float64]))
	case KindStrings:
		return lift(parseList(text, parseString))
	case KindScalar:
		return lift(ParseScalar(text))
	case KindScalars:
		return lift(parseList(text, ParseScalar))
	case KindIntArray:
		return lift(ParseIntArray(text))
	case KindDataType:
		return lift(ParseDataType(text))
	case KindLayout:
		return lift(ParseLayout(text))
	case KindPlace:
		return lift(ParsePlace(text))
	case KindTensorRef:
		return parseTensorRef(text)
	}
	return Attribute{}, invalidf("%v is not a kind of attribute", kind)
}

func (a Attribute) String() string {
	switch a.kind {
	case KindBool, KindInt32, KindInt64, KindFloat32, KindFloat64:
		return a.number.Text()
	case KindScalar:
		return a.number.String()
	case KindDataType:
		return DataType(a.number.re).String()
	case KindLayout:
		return Layout(a.number.re).String()
	case KindTensorRef:
		t, _ := a.Tensor()
		return formatTensorRef(t)
	}
	switch v := a.boxed.(type) {
	case string:
		return v
	case []string:
		return formatList(v, strconv.Quote)
	case []Scalar:
		return formatList(v, Scalar.String)
	case IntArray:
		return v.String()
	case Place:
		return v.String()
	}
	if numbers, ok := a.numbers(); ok {
		return formatList(numbers, Scalar.Text)
	}
	return ""
}

func parseTensorRef(text string) (Attribute, error) {
	if strings.EqualFold(strings.TrimSpace(text), "nil") {
		return OfTensor(nil), nil
	}
	literal, err := ParseLiteral(text)
	if err != nil {
		return Attribute{}, err
	}
	return OfTensor(literal), nil
}

func formatTensorRef(t TensorRef) string {
	if isNil(t) {
		return "nil"
	}
	literal, err := Snapshot(t)
	if err != nil {
		literal = Literal{Type: t.DType(), Dims: t.Shape()}
	}
	return literal.String()
}

func lift[T Alternative](v T, err error) (Attribute, error) {
	if err != nil {
		return Attribute{}, err
	}
	return Of(v), nil
}

func parseAs[T Element](text string) (v T, err error) {
	s, err := parseElement(text, DataTypeOf[T]())
	if err != nil {
		return v, err
	}
	return ScalarAs[T](s)
}

func parseString(text string) (string, error) {
	if !strings.HasPrefix(text, `"`) {
		return text, nil
	}
	s, err := strconv.Unquote(text)
	if err != nil {
		return "", invalidf("%s is not a well-quoted string", quote(text))
	}
	return s, nil
}

func parseList[T any](text string, parse func(string) (T, error)) ([]T, error) {
	rest := strings.TrimSpace(text)
	if inner, opened := strings.CutPrefix(rest, "["); opened {
		var closed bool
		if rest, closed = strings.CutSuffix(inner, "]"); !closed {
			return nil, invalidf("the list %s lacks its closing bracket", quote(text))
		}
	}
	var values []T
	for rest = strings.TrimSpace(rest); rest != ""; rest = strings.TrimSpace(rest) {
		if len(values) == MaxListLen {
			return nil, invalidf("the list has more than %d items", MaxListLen)
		}
		quoted, _ := strconv.QuotedPrefix(rest) // a comma inside quotes separates nothing
		item, after, _ := strings.Cut(rest[len(quoted):], ",")
		v, err := parse(strings.TrimSpace(quoted + item))
		if err != nil {
			return nil, err
		}
		values, rest = append(values, v), after
	}
	return values, nil
}

func formatList[T any](values []T, format func(T) string) string {
	return "[" + join(values, format, ",") + "]"
}

func join[T any](values []T, format func(T) string, separator string) string {
	items := make([]string, len(values))
	for i, v := range values {
		items[i] = format(v)
	}
	return strings.Join(items, separator)
}

// quote shows a user's text in an error, safely and briefly.
func quote(text string) string {
	const longest = 60
	if len(text) > longest {
		return strconv.Quote(text[:longest]) + "..."
	}
	return strconv.Quote(text)
}

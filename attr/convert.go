package attr

import "reflect"

// FromAny wraps an ordinary Go value: an Attribute, an Alternative, a
// TensorRef, any number (as a Scalar), or a slice of numbers.
func FromAny(v any) (Attribute, error) {
	switch v := v.(type) {
	case Attribute:
		return v, nil
	case bool:
		return Of(v), nil
	case string:
		return Of(v), nil
	case []string:
		return Of(v), nil
	case []int:
		return Of(Ints(v...)), nil
	case Scalar:
		return Of(v), nil
	case []Scalar:
		return Of(v), nil
	case IntArray:
		return Of(v), nil
	case DataType:
		return Of(v), nil
	case Layout:
		return Of(v), nil
	case Place:
		return Of(v), nil
	case TensorRef:
		return OfTensor(v), nil
	}
	if s, ok := scalarOfAny(v); ok {
		return Of(s), nil
	}
	return fromSlice(v)
}

func fromSlice(v any) (Attribute, error) {
	slice := reflect.ValueOf(v)
	if slice.Kind() != reflect.Slice {
		return Attribute{}, invalidf("a value of type %T cannot be an attribute", v)
	}
	if slice.Len() > MaxListLen {
		return Attribute{}, tooLong(slice.Len())
	}
	numbers := make([]Scalar, slice.Len())
	for i := range numbers {
		var err error
		switch item := slice.Index(i).Interface().(type) {
		case TensorRef:
			numbers[i], err = ScalarFromTensor(item)
		default:
			var ok bool
			if numbers[i], ok = scalarOfAny(item); !ok {
				err = invalidf("a list with an item of type %T cannot be an attribute", item)
			}
		}
		if err != nil {
			return Attribute{}, err
		}
	}
	return Of(numbers), nil
}

// To converts a to another kind. Numbers and lists of numbers convert by the
// rules of Scalar.To, one number makes a list of one, a string is parsed, and a
// TensorRef is read.
func (a Attribute) To(kind Kind) (Attribute, error) {
	switch {
	case a.boxed != nil && a.items() > MaxListLen:
		return Attribute{}, tooLong(a.items())
	case a.kind == kind:
		return a, nil
	case a.kind == KindString:
		return Parse(kind, a.String())
	case a.kind == KindTensorRef:
		return a.readTensor(kind)
	case a.number.dtype != Undefined && kind == KindScalar:
		return Of(a.number), nil
	case a.number.dtype != Undefined && KindBool <= kind && kind <= KindFloat64:
		s, err := a.number.To([...]DataType{Bool, Int32, Int64, Float32, Float64}[kind-KindBool])
		if err != nil {
			return Attribute{}, err
		}
		s.fromTensor = false
		return Attribute{kind: kind, number: s}, nil
	}
	if numbers, ok := a.numbers(); ok {
		switch kind {
		case KindBools:
			return lift(convertAll(numbers, ScalarAs[bool]))
		case KindInt32s:
			return lift(convertAll(numbers, ScalarAs[int32]))
		case KindInt64s:
			return lift(convertAll(numbers, ScalarAs[int64]))
		case KindFloat32s:
			return lift(convertAll(numbers, ScalarAs[float32]))
		case KindFloat64s:
			return lift(convertAll(numbers, ScalarAs[float64]))
		case KindScalars:
			return Of(numbers), nil
		case KindIntArray:
			return lift(intArrayOf(numbers))
		}
	}
	return Attribute{}, invalidf("want %v, got the %v %s", kind, a.kind, quote(a.String()))
}

// items is the length of the list that a holds, if it holds one.
func (a Attribute) items() int {
	if array, ok := a.boxed.(IntArray); ok {
		return len(array.Values)
	} else if list := reflect.ValueOf(a.boxed); list.Kind() == reflect.Slice {
		return list.Len()
	}
	return 0
}

func (a Attribute) readTensor(kind Kind) (Attribute, error) {
	t, _ := a.Tensor()
	switch kind {
	case KindScalar:
		return lift(ScalarFromTensor(t))
	case KindIntArray:
		return lift(IntArrayFromTensors(t))
	}
	return Attribute{}, invalidf("want %v, got a tensor, which can only fill a Scalar or an IntArray", kind)
}

// numbers returns the number, or the list of numbers, that a holds.
func (a Attribute) numbers() ([]Scalar, bool) {
	switch v := a.boxed.(type) {
	case []bool:
		return scalarsOf(v), true
	case []int32:
		return scalarsOf(v), true
	case []int64:
		return scalarsOf(v), true
	case []float32:
		return scalarsOf(v), true
	case []float64:
		return scalarsOf(v), true
	case []Scalar:
		return v, true
	case IntArray:
		return scalarsOf(v.Values), true
	}
	return []Scalar{a.number}, a.number.dtype != Undefined
}

func scalarsOf[T Element | int](values []T) []Scalar {
	numbers := make([]Scalar, len(values))
	for i, v := range values {
		numbers[i] = ScalarOf(v)
	}
	return numbers
}

func intArrayOf(numbers []Scalar) (array IntArray, err error) {
	for _, s := range numbers {
		array.FromTensor = array.FromTensor || s.fromTensor
	}
	array.Values, err = convertAll(numbers, Scalar.Int)
	return array, err
}

func convertAll[T any](numbers []Scalar, convert func(Scalar) (T, error)) ([]T, error) {
	values := make([]T, len(numbers))
	for i, s := range numbers {
		var err error
		if values[i], err = convert(s); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func tooLong(items int) error {
	return invalidf("the list has %d items; the limit is %d", items, MaxListLen)
}

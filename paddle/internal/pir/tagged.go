package pir

import (
	"encoding/json"
	"errors"
	"math"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// tagged is a type or an attribute.
type tagged struct {
	Tag  string          `json:"#"`
	Data json.RawMessage `json:"D"`
	// NotFinite takes the place of a number that JSON cannot hold.
	NotFinite string `json:"VD"`
}

var elements = map[string]attr.DataType{
	"0.t_bool": attr.Bool, "0.t_ui8": attr.Uint8, "0.t_i8": attr.Int8, "0.t_i16": attr.Int16, "0.t_i32": attr.Int32, "0.t_i64": attr.Int64,
	"0.t_f16": attr.Float16, "0.t_bf16": attr.BFloat16, "0.t_f32": attr.Float32, "0.t_f64": attr.Float64,
	"0.t_c64": attr.Complex64, "0.t_c128": attr.Complex128,
}

var kinds = map[string]Kind{"0.t_dtensor": Tensor, "1.t_dense_tensor_array": Array}

func (t tagged) asType(mayBeList bool) (_ Type, err error) {
	if t.Tag == "0.t_vec" && mayBeList {
		var items []tagged
		err := unmarshal(t.Data, &items)
		list := Type{Kind: List, Items: make([]Type, len(items))}
		for i := 0; i < len(items) && err == nil; i++ {
			list.Items[i], err = items[i].asType(false)
		}
		return list, err
	} else if kinds[t.Tag] == Other {
		return Type{}, nil
	}
	var element tagged
	var dims []int
	err = unpack(t.Data, &element, &dims)
	for i := range dims {
		dims[i] = max(dims[i], meta.Unknown) // Paddle multiplies free dims like any others
	}
	return Type{Kind: kinds[t.Tag], Meta: meta.Tensor{DType: elements[element.Tag], Layout: attr.NCHW, Dims: dims}}, err
}

func (t tagged) asAttribute() (any, error) {
	switch t.Tag {
	case "0.a_str", "1.a_layout":
		return decoded[string](t.Data)
	case "1.a_dtype":
		name, err := decoded[string](t.Data)
		dtype, _ := attr.ParseDataType(name) // Undefined for "the input's own", and for what no result may have anyway
		return dtype, err
	case "1.a_intarray":
		numbers, err := decoded[[]int64](t.Data)
		list := make([]attr.Scalar, len(numbers))
		for i, number := range numbers {
			list[i] = attr.ScalarOf(number)
		}
		return list, err
	case "0.a_array":
		return t.asList()
	}
	if number, ok, err := t.asNumber(); ok {
		return number, err
	}
	return Opaque{}, nil
}

func (t tagged) asList() (any, error) {
	items, err := decoded[[]tagged](t.Data)
	list := make([]attr.Scalar, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		var ok bool
		if list[i], ok, err = items[i].asNumber(); !ok {
			return Opaque{}, nil
		}
	}
	return list, err
}

var notFinite = map[string]float64{"INF": math.Inf(1), "-INF": math.Inf(-1), "NaN": math.NaN()}

func (t tagged) asNumber() (_ attr.Scalar, ok bool, err error) {
	switch t.Tag {
	case "0.a_bool":
		return number[bool](t.Data)
	case "0.a_i32", "0.a_i64", "0.a_index":
		return number[int64](t.Data)
	case "0.a_f32", "0.a_f64":
		if special, ok := notFinite[t.NotFinite]; ok {
			return attr.ScalarOf(special), true, nil
		}
		return number[float64](t.Data)
	}
	return attr.Scalar{}, false, nil
}

func number[T attr.Element](data json.RawMessage) (attr.Scalar, bool, error) {
	v, err := decoded[T](data)
	return attr.ScalarOf(v), true, err
}

func decoded[T any](data json.RawMessage) (v T, err error) {
	if data == nil || string(data) == "null" {
		return v, errors.New("it has no value")
	}
	err = json.Unmarshal(data, &v)
	return v, err
}

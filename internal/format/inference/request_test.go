package inference

import (
	"bytes"
	"fmt"
	"math"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

func withInput(datatype, shape, rest string) string {
	return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":%s,%s}]}`, datatype, shape, rest)
}

// filled is an input with its elements.
type filled struct {
	Input
	data []byte
}

func (f filled) DType() attr.DataType              { return f.Meta.DType }
func (f filled) Shape() []int                      { return f.Meta.Dims }
func (f filled) ReadBytes(read func([]byte)) error { read(f.data); return nil }

func read(text, binary string) (inputs []filled, err error) {
	request, err := Parse([]byte(text+binary), strconv.Itoa(len(text)))
	if err != nil {
		return nil, err
	}
	for _, in := range request.Inputs {
		f := filled{in, make([]byte, in.Meta.Len()*in.Meta.DType.Size())}
		if err := in.Fill(f.data); err != nil {
			return nil, err
		}
		inputs = append(inputs, f)
	}
	return inputs, nil
}

var goodInputs = []struct {
	text, binary string
	want         []byte
}{
	{withInput("FP32", "[2,2]", `"data":[1,-0,2.5e1,"-inf"]`), "", attr.Bytes([]float32{1, float32(math.Copysign(0, -1)), 25, float32(math.Inf(-1))})},
	{withInput("FP32", "[2,2]", "\"data\": [ [1 , 2] ,\n[ 3,4 ] ]"), "", attr.Bytes([]float32{1, 2, 3, 4})},
	{withInput("FP64", "[]", `"data":[0.1]`), "", attr.Bytes([]float64{0.1})},
	{withInput("FP16", "[]", `"data":1.5`), "", attr.Bytes([]attr.F16{attr.NewF16(1.5)})},
	{withInput("BF16", "[1]", `"data":["inf"]`), "", attr.Bytes([]attr.BF16{attr.NewBF16(math.Inf(1))})},
	{withInput("INT64", "[2]", `"data":[9007199254740993,2.0]`), "", attr.Bytes([]int64{1<<53 + 1, 2})},
	{withInput("UINT64", "[1]", `"data":[18446744073709551615]`), "", attr.Bytes([]uint64{math.MaxUint64})},
	{withInput("BOOL", "[3]", `"data":[true,false,true]`), "", []byte{1, 0, 1}},
	{withInput("INT8", "[2,0]", `"data":[[],[]]`), "", nil},
	{withInput("INT8", "[1000000000000,0]", `"data":[]`), "", nil},
	{withInput("INT16", "[2]", `"data":null,"parameters":{"binary_data_size":4,"other":"ignored"}`), "\x01\x00\xff\xff", attr.Bytes([]int16{1, -1})},
}

func TestElementsAreExact(t *testing.T) {
	for _, c := range goodInputs {
		if inputs, err := read(c.text, c.binary); err != nil || !bytes.Equal(inputs[0].data, c.want) {
			t.Errorf("%s gave %v, %v; want %v", c.text, inputs, err, c.want)
		}
	}
}

var badInputs = []struct{ text, binary, want string }{
	{``, "", "not a JSON object"},
	{`[]`, "", "not a JSON object"},
	{`{"inputs":[{"name":`, "", "ends too early"},
	{`{"inputs":[]`, "", "ends too early"},
	{`{"inputs":[],}`, "", "malformed"},
	{`{"inputs":{}}`, "", "inputs: it is not a list"},
	{`{"id":7}`, "", "id cannot be a JSON number"},
	{`{"inputs":[{"name":7}]}`, "", "inputs.name cannot be a JSON number"},
	{`{"inputs":[]}abcd`, "", "need the header " + LengthHeader},
	{`{"inputs":[]}`, "abcd", "4 bytes that no input"},
	{`{"outputs":[` + strings.Repeat("{},", maxEntries) + `{}]}`, "", "more than 4096 entries"},
	{`{` + strings.Repeat(`"a":0,`, maxEntries) + `"a":0}`, "", "more than 4096 members"},
	{`{"inputs":[{"name":"` + strings.Repeat("a", maxName+1) + `"}]}`, "", "longer than 4096 bytes"},
	{`{"outputs":[{"name":"y","parameters":{"classification":3}}]}`, "", `output "y": the classification extension`},
	{withInput("FP32", "[1]", `"parameters":{"shared_memory_region":"a"}`), "", "shared memory extension"},
	{withInput("BYTES", "[1]", `"data":["a"]`), "", `input "x": the datatype is "BYTES"`},
	{withInput("FP32", "[1.5]", `"data":[1]`), "", "want a list of integers"},
	{withInput("FP32", "[null]", `"data":[]`), "", "want a list of integers"},
	{withInput("FP32", "[-1]", `"data":[1]`), "", "negative dim"},
	{withInput("FP32", "[1,1,1,1,1,1,1,1,1,1]", `"data":[1]`), "", "more than 9 dims"},
	{withInput("FP32", "[4294967296,4294967296]", `"data":[1]`), "", "overflows"},
	{withInput("FP32", "[1000000000]", `"data":[1]`), "", "too few elements"},
	{withInput("FP32", "[3]", `"data":[1.0,2.0]`), "", "too few elements"},
	{withInput("FP32", "[1]", `"data":[1,2]`), "", "too many elements"},
	{withInput("FP32", "[2,3]", `"data":[[1,2],[3,4],[5,6]]`), "", "too few elements"},
	{withInput("FP32", "[2]", `"data":[1,[2]]`), "", "neither a flat list nor nested"},
	{withInput("FP32", "[1]", `"data":1`), "", "neither a flat list nor nested"},
	{withInput("FP32", "[1]", `"data":[NaN]`), "", "malformed"},
	{withInput("FP32", "[2]", `"data":[1,null]`), "", `element 1 is "null"`},
	{withInput("FP32", "[1]", `"data":[1e39]`), "", "does not fit FP32"},
	{withInput("FP16", "[1]", `"data":[70000]`), "", "does not fit FP16"},
	{withInput("UINT8", "[1]", `"data":[256]`), "", "does not fit UINT8"},
	{withInput("INT32", "[1]", `"data":[1.5]`), "", "does not fit INT32"},
	{withInput("INT32", "[1]", `"data":["int32:1"]`), "", "does not fit INT32"},
	{withInput("INT32", "[1]", `"parameters":{}`), "", "neither data nor"},
	{withInput("INT8", "[1]", `"data":[1],"parameters":{"binary_data_size":1}`), "a", "both data and"},
	{withInput("INT32", "[1]", `"parameters":{"binary_data_size":-4}`), "abcd", "int32[1] takes 4 bytes"},
	{withInput("INT32", "[1]", `"parameters":{"binary_data_size":4}`), "abc", "only 3 bytes are left"},
	{withInput("BOOL", "[2]", `"parameters":{"binary_data_size":2}`), "\x01\x02", "element 1 is the byte 2"},
}

func TestBadInputNamesItsCause(t *testing.T) {
	for _, c := range badInputs {
		if _, err := read(c.text, c.binary); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.200s gave %v; want %q", c.text, err, c.want)
		}
	}
	for _, length := range []string{"3", "-1", "two"} {
		if _, err := Parse([]byte("{}"), length); err == nil || !strings.Contains(err.Error(), LengthHeader) {
			t.Errorf("a length of %s gave %v", length, err)
		}
	}
}

func TestElementsMustBeOfTheDatatypesKind(t *testing.T) {
	for dtype, datatype := range datatypes {
		for _, word := range []string{`true`, `false`, `0`, `1`, `1.0`, `1e0`, `0.5`, `"1"`, `"true"`, `"nan"`, `null`, `{}`} {
			want := []string{`0`, `1`, `1.0`, `1e0`}
			if dtype == attr.Bool {
				want = []string{`true`, `false`}
			} else if dtype.IsFloat() {
				want = append(want, `0.5`, `"nan"`)
			}
			_, err := read(withInput(datatype, "[1]", `"data":[`+word+`]`), "")
			if slices.Contains(want, word) && err != nil {
				t.Errorf("%s as %s: %v", word, datatype, err)
			} else if !slices.Contains(want, word) && (err == nil || !strings.Contains(err.Error(), "does not fit "+datatype)) {
				t.Errorf("%s as %s gave %v; want it refused", word, datatype, err)
			}
		}
	}
}

func TestAnOutputOverridesTheRequestsForm(t *testing.T) {
	request, err := Parse([]byte(`{"outputs":[{"name":"a"},{"name":"b","parameters":{"binary_data":false}}],"parameters":{"binary_data_output":true}}`), "")
	if want := []Wanted{{"a", true}, {"b", false}}; err != nil || !slices.Equal(request.Outputs, want) {
		t.Errorf("got %v, %v; want %v", request, err, want)
	}
}

func TestARawBodyDecidesOneDim(t *testing.T) {
	for _, c := range []struct{ declared, want []int }{
		{[]int{-1, 2}, []int{3, 2}}, {[]int{6}, []int{6}}, {[]int{5}, nil}, {[]int{-1, 4}, nil}, {[]int{-1, -1}, nil}, {[]int{-1, 0}, nil},
	} {
		request, err := ParseRaw(make([]byte, 24), "x", meta.Tensor{DType: attr.Float32, Dims: c.declared})
		if (err != nil) != (c.want == nil) || err == nil && !slices.Equal(request.Inputs[0].Meta.Dims, c.want) {
			t.Errorf("%v gave %v, %v; want %v", c.declared, request, err, c.want)
		}
	}
}

// FuzzParse holds that an input takes little more memory than its request, and survives the way back as a response.
func FuzzParse(f *testing.F) {
	for _, c := range goodInputs {
		f.Add(c.text, c.binary)
	}
	for _, c := range badInputs {
		f.Add(c.text[:min(len(c.text), 200)], c.binary)
	}
	f.Fuzz(func(t *testing.T, text, binary string) {
		inputs, _ := read(text, binary)
		for _, in := range inputs {
			if len(in.data) > 4*len(text)+len(binary) {
				t.Fatalf("%v came from %d bytes", in.Meta, len(text)+len(binary))
			}
			once := asJSON(t, in)
			again, err := read(strings.Replace(once, `"outputs"`, `"inputs"`, 1), "")
			if err != nil || asJSON(t, again[0]) != once {
				t.Fatalf("%s came back as %v, %v", once, again, err)
			}
		}
	})
}

func asJSON(t *testing.T, tensor filled) string {
	recorder := httptest.NewRecorder()
	if err := (&Response{Outputs: []Output{{Wanted{Name: "y"}, tensor}}}).Write(recorder); err != nil {
		t.Fatal(err)
	}
	return recorder.Body.String()
}

package opkit_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

func TestFormatVerbs(t *testing.T) {
	s := open(t).NewScope(t.Context())
	x, ints, released := s.Tensor([][]float32{{0.1, -20}, {3, 4}}), s.Tensor([]int{1<<62 + 1, -255}), s.Tensor(1)
	released.Release()
	for _, c := range []struct {
		format string
		tensor *opkit.Tensor
		want   string
	}{
		{"%v", x, x.String()},
		{"%s", x, "[[  0.1 -20. ]\n [  3.    4. ]]"},
		{"%-5v|", s.Tensor(1.5), "1.5  |"},
		{"%q", s.Tensor([]int{1}), `"[1]"`},
		{"%+v", x, x.String()},
		{"%#v", x, "opkit.Tensor(float32[2,2], [[ 0.1 -20. ] [ 3. 4. ]])"},
		{"%.2f", x, "[[  0.10 -20.00]\n [  3.00   4.00]]"},
		{"%10.3e", x, "[[ 1.000e-01 -2.000e+01]\n [ 3.000e+00  4.000e+00]]"},
		{"%+g", x, "[[+0.1  -20]\n [  +3   +4]]"},
		{"%d", x, "%!d(*opkit.Tensor=float32[2,2])"},
		{"%d", ints, "[4611686018427387905                -255]"},
		{"%.1f", ints, "[4611686018427387905.0                -255.0]"},
		{"%#04x", s.Tensor([]uint8{255, 1}), "[0x00ff 0x0001]"},
		{"%t", s.Tensor([]bool{true, false}), "[ true false]"},
		{"%d", s.Tensor([]bool{true, false}), "[1 0]"},
		{"%.1f", s.Tensor([]attr.BF16{attr.NewBF16(2.5), attr.NewBF16(math.NaN())}), "[2.5 NaN]"},
		{"%.1f", s.Tensor(complex64(1 - 2i)), "(1.0-2.0i)"},
		{"%.1f", s.Tensor([]float64{}), "[]"},
		{"%03d", s.Arange(0, 1001), "[ 000  001  002 ...  998  999 1000]"},
		{"%.2f", nil, (*opkit.Tensor)(nil).String()},
		{"%#v", new(opkit.Tensor), "<invalid value: the tensor is nil>"},
		{"%d", released, "<the tensor has been released>"},
	} {
		if got := fmt.Sprintf(c.format, c.tensor); got != c.want {
			t.Errorf("%s gives %q; want %q", c.format, got, c.want)
		}
	}
	deep := s.Full(slices.Repeat([]int{5}, 9), 1)
	for _, format := range []string{"%.2f", "%#v"} {
		if size := len(fmt.Sprintf(format, deep)); size > 100_000 || size < 1000 {
			t.Errorf("%s of %v has %d bytes", format, deep.Meta(), size)
		}
	}
}

func TestJSONForm(t *testing.T) {
	rt := open(t)
	s := rt.NewScope(t.Context())
	labelled := s.Tensor([]int8{1, 2}, 2, 1, 1, 1)
	s.Fail(errors.Join(labelled.SetLayout(attr.NHWC), labelled.SetLoD(meta.LoD{{0, 2}})))
	inf := math.Inf(1)
	for want, x := range map[string]*opkit.Tensor{
		`"float64","shape":[2,2],"values":[[0.1,-0.0],["nan","-inf"]]`:                      s.Tensor([]float64{0.1, math.Copysign(0, -1), math.NaN(), -inf}, 2, 2),
		`"uint64","shape":[],"values":18446744073709551615`:                                 s.Tensor(uint64(math.MaxUint64)),
		`"complex128","shape":[3],"values":["1-2j","inf+infj","nan+nanj"]`:                  s.Tensor([]complex128{1 - 2i, complex(inf, inf), complex(math.NaN(), math.NaN())}),
		`"bool","shape":[2,0,3],"values":[[],[]]`:                                           s.Tensor([]bool{}, 2, 0, 3),
		`"bool","shape":[1073741824,0],"values":[]`:                                         s.Tensor([]bool{}, 1<<30, 0),
		`"int8","shape":[2,1,1,1],"layout":"NHWC","lod":[[0,2]],"values":[[[[1]]],[[[2]]]]`: labelled,
	} {
		want = `{"version":1,"dtype":` + want + "}"
		got, again := must(json.Marshal(x)), must(json.Marshal(must(rt.FromJSON([]byte(want)))))
		if string(got) != want || string(again) != want {
			t.Errorf("got %s, and then %s; want %s", got, again, want)
		}
	}
	wantValues[float32](t, must(rt.FromJSON([]byte(` {"name": "y", "values": [ 1 , 2 ], "shape": [2, 1], "dtype": "float32"}`))), 1, 2)

	if got := string(must(json.Marshal([]*opkit.Tensor{nil}))); got != "[null]" {
		t.Errorf("nil gives %s", got)
	}
	wantError(t, json.Unmarshal(must(json.Marshal(labelled)), new(*opkit.Tensor)), opkit.ErrInvalid, "FromJSON")
	labelled.Release()
	_, err := json.Marshal(labelled)
	wantError(t, err, opkit.ErrReleased)
}

func TestJSONKeepsEveryBit(t *testing.T) {
	rt := open(t)
	for _, dtype := range attr.DataTypes() {
		data := make([]byte, 1<<17)
		_, _ = rand.NewChaCha8([32]byte{byte(dtype)}).Read(data)
		for i := range data {
			if dtype == attr.Bool {
				data[i] &= 1
			} else if dtype.Size() == 2 { // every value
				data[i] = byte(i / 2 >> (i % 2 * 8))
			}
		}
		x := must(rt.NewTensor(meta.Tensor{DType: dtype, Dims: []int{4, len(data) / dtype.Size() / 4}}, func(own []byte) error { copy(own, data); return nil }))
		back := must(attr.Snapshot(must(rt.FromJSON(must(json.MarshalIndent(x, "", " "))))))
		for i := range x.Len() {
			got, want := attr.ScalarAt(dtype, back.Data, i), attr.ScalarAt(dtype, data, i)
			isNaN := math.IsNaN(want.Float()) || math.IsNaN(imag(want.Complex()))
			if got.Text() != want.Text() || !isNaN && !bytes.Equal(got.AppendBytes(nil), want.AppendBytes(nil)) {
				t.Fatalf("%v comes back as %v", want, got)
			}
		}
	}
}

func TestFromJSONRefuses(t *testing.T) {
	rt := open(t)
	for document, says := range map[string]string{
		`{`:                              "unexpected end",
		`null`:                           `"dtype", "shape" and "values"`,
		`{"dtype":"int8","values":1}`:    `"dtype", "shape" and "values"`,
		`{"version":2,"dtype":"float4"}`: "its version is 2",
		`{"dtype":"float4"}`:             "float4",
		`{"dtype":"int8","shape":[-1],"values":[]}`:               "-1",
		`{"dtype":"int8","shape":[1000000000000],"values":[]}`:    "too few values",
		`{"dtype":"int8","shape":[1],"values":[1,2]}`:             "too many elements",
		`{"dtype":"int8","shape":[2,1],"values":[[1],[]]}`:        "too few elements",
		`{"dtype":"int8","shape":[2],"values":[1,128]}`:           `element 1 is "128", which does not fit int8`,
		`{"dtype":"float32","shape":[1],"values":[null]}`:         "does not fit float32",
		`{"dtype":"complex64","shape":[],"values":"1e99+1j"}`:     "does not fit complex64",
		`{"dtype":"int8","shape":[1],"lod":[[0,5]],"values":[1]}`: "lod",
	} {
		_, err := rt.FromJSON([]byte(document))
		wantError(t, err, opkit.ErrInvalid, says)
	}
}

func TestJSONOfEarlierReleasesStillDecodes(t *testing.T) {
	var saved struct {
		Weights, Bias *opkit.Tensor
		Epoch         int
	}
	if err := json.Unmarshal([]byte(`{"Weights": { }, "Bias": null, "Epoch": 3}`), &saved); err != nil || saved.Epoch != 3 {
		t.Errorf("got %+v, %v", saved, err)
	}
}

func TestLogsAbridgeATensor(t *testing.T) {
	x := open(t).NewScope(t.Context()).Arange(0, 5000)
	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("step", "x", x)
	slog.New(slog.NewTextHandler(&log, nil)).Info("step", "x", x)
	if strings.Count(log.String(), `"[   0    1    2 ... 4997 4998 4999]"`) != 2 {
		t.Errorf("got %.500s", log.String())
	}
}

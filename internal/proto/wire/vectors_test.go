package wire

import (
	"encoding/hex"
	"encoding/json"
	flags "flag"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/meta"
)

// The vectors are encoded messages, by type and name. python/tests/test_vectors.py holds the same values in Python.
const vectorsFile = "../../../kernelapi/proto/testdata/vectors.json"

var updateVectors = flags.Bool("update-vectors", false, "rewrite "+vectorsFile)

func attributeVectors() map[string]attr.Attribute {
	tensor := func(text string) attr.Attribute { return attr.OfTensor(must(attr.ParseLiteral(text))) }
	vectors := map[string]attr.Attribute{
		"bool":                  attr.Of(false),
		"int32":                 attr.Of[int32](math.MinInt32),
		"int64":                 attr.Of[int64](math.MaxInt64),
		"float32":               attr.Of[float32](0.1),
		"float64":               attr.Of(math.Copysign(0, -1)),
		"string":                attr.Of("é\x00\xff"),
		"bools":                 attr.Of([]bool{true, false}),
		"int32s":                attr.Of([]int32{-1, math.MaxInt32}),
		"int64s":                attr.Of([]int64{math.MinInt64, 0}),
		"int64s empty":          attr.Of([]int64(nil)),
		"float32s":              attr.Of([]float32{math.SmallestNonzeroFloat32, float32(math.Inf(-1))}),
		"float64s":              attr.Of([]float64{0.1, math.MaxFloat64}),
		"strings":               attr.Of([]string{"", "日本"}),
		"scalar":                attr.Of(attr.ScalarOf[uint64](math.MaxUint64)),
		"scalar from tensor":    attr.Of(must(attr.ScalarFromTensor(must(attr.ParseLiteral("bfloat16:-1.5"))))),
		"scalars":               attr.Of([]attr.Scalar{attr.ScalarOf(true), attr.ScalarOf[complex64](1 - 2i)}),
		"int array":             attr.Of(attr.Ints(2, -1)),
		"int array from tensor": attr.Of(attr.IntArray{Values: []int{3}, FromTensor: true}),
		"dtype":                 attr.Of(attr.Float16),
		"dtype undefined":       attr.Of(attr.Undefined),
		"place":                 attr.Of(attr.Place{Name: "avx2", Device: 3}),
		"tensor 0-d":            tensor("int64:-8"),
		"tensor empty":          tensor("float32[0,3]"),
	}
	for name, layout := range map[string]attr.Layout{
		"ANY": attr.AnyLayout, "NHWC": attr.NHWC, "NCHW": attr.NCHW, "NCDHW": attr.NCDHW, "NDHWC": attr.NDHWC,
	} {
		vectors["layout "+name] = attr.Of(layout)
	}
	for _, dtype := range attr.DataTypes() {
		vectors["tensor "+dtype.String()] = tensor(dtype.String() + ":[[1,1,0],[0,1,0]]")
	}
	return vectors
}

func metaVectors() map[string]meta.Tensor {
	return map[string]meta.Tensor{
		"0-d":          {DType: attr.Bool, Layout: attr.NCHW},
		"unknown dim":  {DType: attr.Float32, Layout: attr.NHWC, Dims: []int{meta.Unknown, 2, 0, 1 << 33}},
		"unknown rank": {DType: attr.Int8, Layout: attr.NCHW, UnknownRank: true},
		"lod":          {DType: attr.Float64, Layout: attr.NCHW, Dims: []int{5, 2}, LoD: [][]int{{0, 2}, {0, 2, 5}}},
	}
}

func TestSharedVectors(t *testing.T) {
	text := func(m proto.Message) string { return hex.EncodeToString(must(proto.Marshal(m))) }
	encoded, kinds := map[string]map[string]string{"Attribute": {}, "Tensor": {}}, map[attr.Kind]bool{}
	for name, a := range attributeVectors() {
		encoded["Attribute"][name], kinds[a.Kind()] = text(must(EncodeAttribute(a))), true
	}
	for name, tensor := range metaVectors() {
		encoded["Tensor"][name] = text(encodeMeta(tensor))
	}
	if want := len(pb.AttributeKind_name) - 1; len(kinds) != want {
		t.Errorf("the vectors cover %d kinds of attribute; want all %d", len(kinds), want)
	}
	if *updateVectors {
		if err := os.WriteFile(vectorsFile, append(must(json.MarshalIndent(encoded, "", "  ")), '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	var shared map[string]map[string]string
	if err := json.Unmarshal(must(os.ReadFile(vectorsFile)), &shared); err != nil {
		t.Fatal(err)
	}
	for message, vectors := range encoded {
		if got, want := slices.Sorted(maps.Keys(vectors)), slices.Sorted(maps.Keys(shared[message])); !slices.Equal(got, want) {
			t.Fatalf("Go has the %s vectors %q, and the file %q", message, got, want)
		}
		for name, got := range vectors {
			if want := shared[message][name]; got != want {
				t.Errorf("%s %s encodes to %s; want %s", message, name, got, want)
			}
		}
	}
	read := func(vector string, m proto.Message) {
		if err := proto.Unmarshal(must(hex.DecodeString(vector)), m); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range attributeVectors() {
		var m pb.Attribute
		read(shared["Attribute"][name], &m)
		if got, err := DecodeAttribute(&m); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Attribute %s decodes to %#v, %v; want %#v", name, got, err, want)
		}
	}
	for name, want := range metaVectors() {
		var m pb.Tensor
		read(shared["Tensor"][name], &m)
		if got := decodeMeta(&m); !reflect.DeepEqual(got, want) {
			t.Errorf("Tensor %s decodes to %#v; want %#v", name, got, want)
		}
	}
}

package onnx_test

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/opkit/opkit/internal/check/onnxtext"
)

var update = flag.Bool("update", false, "rewrite the models in testdata")

// The examples load real files, as users do. These are their sources.
var exampleModels = map[string]string{
	"testdata/add.onnx": `opset 17
		input x float32[batch,2]
		y = Add x float32:[10,20]
		output y float32[batch,2]`,
	"testdata/strings.onnx": `opset 20
		input text string[1]
		words,count = StringSplit text
		output count int64[1]`,
}

func TestExampleModelsMatchTheirSources(t *testing.T) {
	for path, source := range exampleModels {
		want := onnxtext.Model(source)
		if *update {
			if err := os.WriteFile(path, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (%v); run this test with -update", path, err)
		}
	}
}

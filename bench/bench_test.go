package main

import (
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
)

func TestAgree(t *testing.T) {
	want, nan := []float32{1, 2, 3}, float32(math.NaN())
	for _, c := range []struct {
		op     string
		got    []float32
		agrees bool
	}{
		{"add", []float32{1, 2, 3}, true},
		{"add", []float32{1, 2, 3.000001}, false},
		{"add", []float32{1, 2}, false},
		{"matmul", []float32{1, 2, 3.000001}, true},
		{"matmul", []float32{1, 2, 3.001}, false},
		{"matmul", []float32{1, nan, 3}, false},
		{"uniform", []float32{3, 1, 2}, true},
		{"uniform", []float32{2, 3, 4}, false},
		{"uniform", []float32{0, 2, 4}, false},
	} {
		if err := agree(work(c.op, 3), attr.Bytes(c.got), attr.Bytes(want)); (err == nil) != c.agrees {
			t.Errorf("%s: %v against %v gave %v", c.op, c.got, want, err)
		}
	}
}

func TestEveryRowRunsWhenShrunk(t *testing.T) {
	s := &session{ctx: t.Context(), threads: 2, rounds: 1, turn: 1}
	var err error
	if s.linked, err = s.openLinked(); err != nil {
		t.Fatal(err)
	}
	defer s.linked.Close()
	s.plugin = s.linked
	for _, r := range tableRows() {
		r.dims, r.pause = slices.Repeat([]int{24}, len(r.dims)), 0
		if r.random() {
			r.dims[0] = mega // enough for two samples to agree
		}
		if took, err := s.timeRow(r, new(pythons)); err != nil || took["linked"] <= 0 {
			t.Errorf("%v: took %v, with error %v", r, took, err)
		}
	}
}

func TestSpeedUpsAreOverTheFastestPeer(t *testing.T) {
	r := row{workload: work("add", mega)}
	results := []result{
		{r, times{"plugin": 100, "NumPy": 900, "PyTorch": 400}},
		{r, times{"plugin": 100, "NumPy": 900, "NumPy" + heldSuffix: 100, heldPlugin: 200}},
	}
	var table strings.Builder
	writeTable(&table, results)
	for _, want := range []string{"| add 1M | 4.00 |  |", "| add 1M | 1.00 | 0.50 |", "Python peer: **2.00**"} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("no %q in\n%s", want, &table)
		}
	}
	if err := xml.Unmarshal(opsChart(results), new(struct{})); err != nil {
		t.Error(err)
	}
}

func TestModelsHaveAMeanForEachClass(t *testing.T) {
	results := []modelResult{
		{model{name: "a", class: floatModels}, times{ours: 100, onnxRuntime: 400, openVINO: 25}},
		{model{name: "b", class: floatModels}, times{ours: 100, onnxRuntime: 100}},
		{model{name: "c", class: quantisedModels}, times{ours: 100, onnxRuntime: 50, openVINO: 900}},
	}
	var table strings.Builder
	writeModels(&table, results)
	for _, want := range []string{"| a | 4.00 |", "2 float models: **2.00** over ONNX Runtime, and 0.50 over", "1 quantised models: **0.50**"} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("no %q in\n%s", want, &table)
		}
	}
	if err := xml.Unmarshal(modelsChart(results), new(struct{})); err != nil {
		t.Error(err)
	}
}

func TestPublishKeepsTheProse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "performance.md")
	if err := os.WriteFile(path, []byte("a\n<!-- t -->\nold\n<!-- /t -->\nb\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := publish(path, "t", "new\n"); err != nil {
		t.Fatal(err)
	}
	if publish(path, "absent", "new\n") == nil {
		t.Error("a report with no markers was published")
	}
	if page, _ := os.ReadFile(path); string(page) != "a\n<!-- t -->\nnew\n<!-- /t -->\nb\n" {
		t.Errorf("the page is %q", page)
	}
}

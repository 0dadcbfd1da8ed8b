//go:build unix

// These tests need PyTorch and a model: make conformance-torch runs them.
package backendtorch_test

import (
	"flag"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/kerneltest"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/tensorio"
)

const (
	example  = "./opkit-backend-torch"
	patience = time.Minute
)

var minilm = flag.String("minilm", "", "the `folder` of MiniLM, with its sets of inputs and ONNX Runtime's outputs")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func needTorch(t *testing.T) {
	if *minilm == "" {
		t.Skip("run `make conformance-torch`")
	}
	t.Setenv("PYTHONPATH", must(filepath.Abs("../../python")))
}

func TestRunsMiniLMAsOneBatch(t *testing.T) {
	needTorch(t)
	ctx, log := t.Context(), must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	rt := must(opkit.Open(ctx, opkit.WithBackendFolders(), opkit.WithStartTimeout(patience), opkit.WithFreezeTimeout(patience),
		opkit.WithLogger(slog.New(slog.NewTextHandler(log, nil)))))
	defer rt.Close()
	t.Log("PyTorch", must(rt.Load(ctx, example)).Version)
	program := must(onnx.LoadFile(ctx, rt, filepath.Join(*minilm, "model.onnx")))
	sets := must(filepath.Glob(filepath.Join(*minilm, "*", "inputs.npz")))
	if len(sets) == 0 {
		t.Fatalf("%s has no inputs", *minilm)
	}
	for _, set := range sets {
		var inputs []opkit.Arg
		for name, input := range must(tensorio.LoadAll(rt, set)) {
			inputs = append(inputs, opkit.Input(name, input))
		}
		plan := must(program.Profile(ctx, inputs...))
		for _, step := range plan.Steps {
			if step.Backend != "torch" || step.Stretch != 1 {
				t.Fatalf("%s is not in the one batch: %s\n%v", step.Op, step.Reason, plan)
			}
		}
		want := must(tensorio.Load(rt, filepath.Join(filepath.Dir(set), "outputs.npz")))
		if d := distance(must(program.Run(ctx, inputs...))[0], want); !(d <= 1e-5) {
			t.Errorf("%s: the output is off by %g of ONNX Runtime's", set, d)
		}
	}
	program.Close()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if text := string(must(os.ReadFile(log.Name()))); strings.Count(text, "runs: 2; copies: 2 in, 2 out") == len(sets) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("want a batch released for each of %d sets, with one copy each way in each run:\n%s", len(sets), text)
		}
	}
}

// distance is |got - want| / |want|.
func distance(got, want *opkit.Tensor) float64 {
	var difference, norm float64
	values := must(opkit.Values[float32](got))
	for i, w := range must(opkit.Values[float32](want)) {
		difference, norm = difference+math.Pow(float64(values[i]-w), 2), norm+float64(w*w)
	}
	return math.Sqrt(difference / norm)
}

func TestPassesTheKit(t *testing.T) {
	needTorch(t)
	report := must(kerneltest.RunFile(t.Context(), example, kerneltest.Options{Seed: 1}))
	for _, result := range report.Results {
		if result.Status != kerneltest.Passed {
			t.Error(result)
		}
	}
	if t.Log(report); report.Graphs == 0 {
		t.Error("no graph passed")
	}
}

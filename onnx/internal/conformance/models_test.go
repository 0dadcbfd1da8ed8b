package conformance

import (
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/tensorio"
)

var models = flag.String("models", "", "a `folder` that zoo/fetch.py has written")

const (
	// floatBound limits the norm of an output's difference from ONNX Runtime's, relative to the norm of that.
	floatBound = 5e-4
	// quantisedBound limits a quantised model's distance from its float model, relative to ONNX Runtime's distance.
	quantisedBound = 1.25
)

// TestModels wants ONNX Runtime's outputs from real models, on every set of inputs.
func TestModels(t *testing.T) {
	if *models == "" {
		t.Skip("run `make conformance`")
	}
	chosen, root, count := regexp.MustCompile(*only), os.DirFS(*models), 0
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if name := filepath.Dir(path); err == nil && entry.Name() == "model.onnx" && chosen.MatchString(name) {
			count++
			t.Run(name, func(t *testing.T) { checkModel(t, filepath.Join(*models, name)) })
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	} else if count == 0 {
		t.Fatalf("no model in %s matches %q", *models, *only)
	}
}

func checkModel(t *testing.T, dir string) {
	rt := open(t)
	program, err := onnx.LoadFile(t.Context(), rt, filepath.Join(dir, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	sets, _ := filepath.Glob(filepath.Join(dir, "*", "inputs.npz"))
	if len(sets) == 0 {
		t.Fatal("it has no inputs")
	}
	for _, inputs := range sets {
		set := filepath.Dir(inputs)
		got := runSet(t, rt, program, inputs)
		peer := readOutputs(t, rt, filepath.Join(set, "outputs.npz"))
		want, bound := peer, floatBound
		if float := readOutputs(t, rt, filepath.Join(set, "float.npz")); float != nil {
			peerDistance, _ := worstDistance(t, peer, float)
			want, bound = float, quantisedBound*peerDistance
		}
		distance, output := worstDistance(t, got, want)
		report := t.Logf
		if !(distance <= bound) {
			report = t.Errorf
		}
		report("set %s: %q is off by %.2g; the bound is %.2g", filepath.Base(set), output, distance, bound)
	}
}

// outputs are by name.
type outputs map[string]attr.Literal

func runSet(t *testing.T, rt *opkit.Runtime, program *opkit.Program, path string) outputs {
	inputs, err := tensorio.LoadAll(rt, path)
	if err != nil {
		t.Fatal(err)
	}
	var args []opkit.Arg
	for name, input := range inputs {
		defer input.Release()
		args = append(args, opkit.Input(name, input))
	}
	results, err := program.Run(t.Context(), args...)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	named := map[string]*opkit.Tensor{}
	for i, port := range program.Outputs() {
		named[port.Name] = results[i]
	}
	return takeValues(t, named)
}

// readOutputs gives nil if there is no such file.
func readOutputs(t *testing.T, rt *opkit.Runtime, path string) outputs {
	tensors, err := tensorio.LoadAll(rt, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		t.Fatal(err)
	}
	return takeValues(t, tensors)
}

// takeValues releases the tensors.
func takeValues(t *testing.T, tensors map[string]*opkit.Tensor) outputs {
	values := outputs{}
	for name, tensor := range tensors {
		err := tensor.ReadBytes(func(data []byte) {
			values[name] = attr.Literal{Type: tensor.DType(), Dims: tensor.Shape(), Data: slices.Clone(data)}
		})
		if err != nil {
			t.Fatal(err)
		}
		tensor.Release()
	}
	return values
}

// worstDistance gives the largest compare.RelativeDistance, and its output's name.
func worstDistance(t *testing.T, got, want outputs) (worst float64, output string) {
	if len(got) != len(want) {
		t.Fatalf("got %d outputs; want %d", len(got), len(want))
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		distance, err := compare.RelativeDistance(got[name], want[name])
		if err != nil {
			t.Fatalf("output %q: %v", name, err)
		} else if distance >= worst {
			worst, output = distance, name
		}
	}
	return worst, output
}

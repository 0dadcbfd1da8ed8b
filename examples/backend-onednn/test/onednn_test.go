// These tests stand apart from package main, which links only through make.
package onednn_test

import (
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/kerneltest"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/tensorio"
)

var resnet = flag.String("resnet", "", "the folder of a ResNet that make conformance has fetched, such as ../../../.models/resnet18")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func build(t *testing.T) (plugin string) {
	t.Helper()
	if out, err := exec.Command("make", "-C", "..").CombinedOutput(); err != nil {
		t.Fatalf("make: %v\n%s", err, out)
	}
	t.Setenv("OPKIT_CACHE_DIR", t.TempDir())
	plugin = filepath.Join(t.TempDir(), "opkit-backend-onednn") // a checkout's folders may not be trusted
	must(0, os.WriteFile(plugin, must(os.ReadFile("../opkit-backend-onednn")), 0o700))
	return plugin
}

func passes(t *testing.T, plugin string, options kerneltest.Options, kernels int) {
	t.Helper()
	report, err := kerneltest.RunFile(t.Context(), plugin, options)
	if err != nil || report.Passed != kernels {
		t.Errorf("%s: %d kernels passed, %v; want %d", options.Case, report.Passed, err, kernels)
	}
	for _, r := range report.Results {
		if r.Failure != nil {
			t.Errorf("%s: %+v", r.Op, r.Failure)
		}
	}
}

func TestConformance(t *testing.T) { passes(t, build(t), kerneltest.Options{Seed: 1}, 5) }

// TestTiles has shapes that are cut unevenly, with padding that only some bands meet.
func TestTiles(t *testing.T) {
	plugin := build(t)
	for _, call := range []string{
		"conv2d input=[2,45,23,16]@NHWC filter=[40,16,3,3] bias=[40] paddings=[2,0,1,1]",
		"conv2d input=[1,61,50,24]@NHWC filter=[32,12,5,3] groups=2 strides=[3,1] dilations=[2,1] paddings=[8,7,0,2]",
		"fused_conv2d input=[1,29,29,64]@NHWC filter=[70,64,1,1] operands=[1,29,29,70]@NHWC formula=add(x0,x1);relu(t0)",
		"fused_linear x=[3,131,90] weight=[90,75] bias=[75] operands=[3,131,75] formula=add(x0,x1)",
		"matmul x=[401,130] y=[99,130] transpose_y=true",
	} {
		op, arguments, _ := strings.Cut(call, " ")
		passes(t, plugin, kerneltest.Options{Ops: []string{op}, Case: arguments, Seed: 1}, 1)
	}
}

func TestTakesOverAResNetInARunningHost(t *testing.T) {
	if *resnet == "" {
		t.Skip("it needs -resnet")
	}
	ctx, plugin := t.Context(), build(t)
	rt := must(opkit.Open(ctx, opkit.WithBackendFolders()))
	defer rt.Close()
	model := must(onnx.LoadFile(ctx, rt, filepath.Join(*resnet, "model.onnx")))
	image := opkit.Input("image", must(tensorio.Load(rt, filepath.Join(*resnet, "0", "inputs.npz"))))
	want := must(opkit.Values[float32](must(tensorio.Load(rt, filepath.Join(*resnet, "0", "outputs.npz")))))

	classify := func(backend string, args ...opkit.Arg) []float32 {
		t.Helper()
		layers := 0
		for _, step := range must(model.Profile(ctx, image)).Steps {
			if strings.HasSuffix(step.Op, "conv2d") || strings.HasSuffix(step.Op, "linear") {
				if layers++; step.Backend != backend {
					t.Errorf("%s ran on %s; want %s: %s", step.Op, step.Backend, backend, step.Reason)
				}
			}
		}
		got := must(opkit.Values[float32](must(model.Run(ctx, append(args, image)...))[0]))
		if layers < 18 || !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }) {
			t.Errorf("with %d layers on %s, the scores are not ONNX Runtime's", layers, backend)
		}
		return got
	}
	classify("builtin")
	must(rt.Load(ctx, plugin))
	if !slices.Equal(classify("onednn"), classify("onednn", opkit.Threads(1))) {
		t.Error("the scores depend on the number of threads")
	}
}

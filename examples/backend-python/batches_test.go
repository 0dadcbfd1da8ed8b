//go:build unix

package backendpython_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kerneltest"
)

const compiler = "testdata/opkit-backend-batches"

func TestBatches(t *testing.T) {
	for _, level := range []string{"shared", "inline"} {
		t.Run(level, func(t *testing.T) {
			rt, folder := open(t, opkit.WithTransport(level))
			ctx := t.Context()
			must(rt.Load(ctx, compiler))
			b := rt.NewBuilder()
			x, weight := b.Input("x", attr.Float32, 2), b.Constant(must(opkit.FromSlice(rt, []float32{10, 20})))
			long := b.Add(b.Multiply(x, weight), x)
			// Each abs ends a batch. Those after them are declined, and only add can do without.
			program := must(b.Build(ctx, b.Add(b.Abs(b.Subtract(b.Abs(long), x)), x)))
			input := opkit.Input("x", must(opkit.FromSlice(rt, []float32{1, 2})))
			for range 2 {
				wantValues(t, must(program.Run(ctx, input))[0], 11, 42)
			}
			var backends []string
			for _, step := range must(program.Plan(ctx, input)).Steps {
				backends = append(backends, step.Backend)
			}
			if got, want := strings.Join(backends, " "), "batches batches builtin builtin builtin batches"; got != want {
				t.Errorf("the steps are on %s; want %s", got, want)
			}
			_, err := program.Run(ctx, opkit.Input("x", must(opkit.FromSlice(rt, []float32{666, 0}))))
			if err == nil || !strings.Contains(err.Error(), "the input is cursed") {
				t.Errorf("got the error %v", err)
			}
			program.Close()
			notes := func() string { return string(must(os.ReadFile(filepath.Join(folder, "notes")))) }
			await(t, rt, "the release", func() bool { return strings.Contains(notes(), "release") })
			if want := "compile;run;run;run;release;"; notes() != want {
				t.Errorf("it was asked to %s; want %s", notes(), want)
			}
		})
	}
}

func TestCompilerPassesRandomGraphs(t *testing.T) {
	needPython(t)
	report := must(kerneltest.RunFile(t.Context(), compiler, kerneltest.Options{Seed: 1}))
	if report.Err() != nil || report.Graphs < 50 || report.Skipped != 0 {
		t.Errorf("got %v: %v", report, report.Results)
	}
}

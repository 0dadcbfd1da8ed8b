package kerneltest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kerneltest"
)

// floatCompiler keeps a Compiler's float32 kernels.
type floatCompiler struct{ *testplugin.Compiler }

func (c floatCompiler) Describe() kernelapi.Description {
	d := c.Compiler.Describe()
	d.Kernels = slices.DeleteFunc(d.Kernels, func(k kernelapi.Kernel) bool { return k.DType != attr.Float32 })
	return d
}

func checkCompiler(t *testing.T, c *testplugin.Compiler) (*kerneltest.Report, kerneltest.Result) {
	t.Helper()
	c.Name, c.Ops = "device", []string{"subtract", "relu", "tanh"}
	report, err := kerneltest.Run(t.Context(), floatCompiler{c}, kerneltest.Options{Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	return report, report.Results[len(report.Results)-1]
}

func TestAGoodCompilerPasses(t *testing.T) {
	c := new(testplugin.Compiler)
	if report, graphs := checkCompiler(t, c); report.Err() != nil || report.Passed != 3 || report.Graphs < 90 || c.Live.Load() != 0 {
		t.Errorf("got %v and %v, with %d things left unreleased", report, graphs, c.Live.Load())
	}
}

func TestACompilerThatDeclinesEverythingIsSkipped(t *testing.T) {
	if report, graphs := checkCompiler(t, &testplugin.Compiler{Least: 99}); report.Skipped != 3 || !strings.Contains(graphs.Reason, "it is too short") {
		t.Errorf("got %v and %v", report, graphs)
	}
}

func TestACompilerThatDeclinesShortBatchesIsStillChecked(t *testing.T) {
	c := &testplugin.Compiler{Least: 3}
	if report, _ := checkCompiler(t, c); report.Err() != nil || report.Passed != 3 || report.Skipped != 0 || c.Live.Load() != 0 {
		t.Errorf("got %v, with %d things left unreleased", report, c.Live.Load())
	}
	c.OnCompile = func(b *kernelapi.Batch) {
		for _, s := range b.Steps {
			slices.Reverse(s.Reads)
		}
	}
	calls := []byte("opkit calls 1\n1 subtract x=float32[5] y=const:float32[5]\n")
	report, err := kerneltest.Run(t.Context(), floatCompiler{c}, kerneltest.Options{Calls: calls})
	if err != nil || report.Failed != 1 || !strings.Contains(report.Results[0].String(), "4 times in one batch") {
		t.Errorf("got %v and %v; want a failure in a batch of 4", report.Results, err)
	}
}

// None of these faults shows in a batch of one step.
func TestGraphsFindWhatSingleStepsCannot(t *testing.T) {
	firstSeen := map[*kernelapi.Batch][]kernelapi.Tensor{}
	var current *kernelapi.Batch
	for name, c := range map[string]struct {
		compiler *testplugin.Compiler
		want     string
	}{
		"swaps what earlier steps made": {&testplugin.Compiler{OnCompile: func(b *kernelapi.Batch) {
			if s := b.Steps[len(b.Steps)-1]; len(s.Reads) == 2 && s.Reads[0] >= len(b.In) && s.Call.In[0].Len() == s.Call.In[1].Len() {
				slices.Reverse(s.Reads)
			}
		}}, "wrong value"},
		"gives only the last output": {&testplugin.Compiler{OnCompile: func(b *kernelapi.Batch) { b.Out = b.Out[:1] }}, "wrong NaN handling"},
		"takes inputs for constants": {&testplugin.Compiler{
			OnCompile: func(b *kernelapi.Batch) { current = b },
			OnRun: func(c *kernelapi.Call) error {
				for i, t := range c.In {
					if len(firstSeen[current]) == i {
						t.Data = slices.Clone(t.Data)
						firstSeen[current] = append(firstSeen[current], t)
					}
					c.In[i] = firstSeen[current][i]
				}
				return nil
			},
		}, "second run"},
		"panics on a long batch": {&testplugin.Compiler{OnCompile: func(b *kernelapi.Batch) { _ = make([]int, 3)[len(b.Steps)] }}, "panic"},
	} {
		t.Run(name, func(t *testing.T) {
			report, graphs := checkCompiler(t, c.compiler)
			if text := graphs.String(); report.Passed != 3 || report.Failed != 1 || !strings.Contains(text, c.want) || !strings.Contains(text, "v1") {
				t.Errorf("got %v and %v; want %s, with the graph", report, text, c.want)
			}
		})
	}
}

package kerneltest_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kerneltest"
	"github.com/opkit/opkit/meta"
)

func onCalls(lines string) kerneltest.Options {
	return kerneltest.Options{Calls: []byte("opkit calls 1\n" + lines)}
}

func TestRecordedCallsFindWhatTheCasesMiss(t *testing.T) {
	backend := kernelapi.Description{Name: "blind", Kernels: []kernelapi.Kernel{testplugin.BlindMatmul(), kernelapi.Binary("add", add[float64])}}
	report, err := kerneltest.Run(t.Context(), backend, onCalls(`3 linear x=float32[9,5] weight=const:float32[5,77]
  matmul x=float32[9,5] y=const:float32[5,77]
1 add x=float32[2] y=float32[2]
1 acme.unknown a=b
`))
	if err != nil || len(report.Results) != 1 || report.Failed != 1 {
		t.Fatalf("got %v, %v", report.Results, err)
	}
	smallest := report.Results[0].Failure.Case
	if smallest != "x=float32[1,1] y=const:float32[1,77]" {
		t.Errorf("the smallest failing case is %s", smallest)
	}
	replayed, err := kerneltest.Run(t.Context(), backend, kerneltest.Options{Ops: []string{"matmul"}, Case: "x=[2] y=[2]", Cases: []string{smallest}})
	if err != nil || replayed.Cases != 1 || replayed.Failed != 1 {
		t.Errorf("the replay gave %v, %v", replayed, err)
	}
}

func TestCallsThatCannotBeCheckedAreCounted(t *testing.T) {
	report, err := kerneltest.Run(t.Context(), generic.New(), onCalls(`1 gather x=float32[3,2] index=int64[40]
1 gather x=float32[0,2] index=int64[1]
1 relu x=float32[100000000]
`))
	if err != nil {
		t.Fatal(err)
	}
	if r := resultOf(t, report, "gather", attr.Float32); r.Cases != 1 || !strings.Contains(r.String(), "1 call left unchecked: the op refuses") {
		t.Errorf("got %v", r)
	}
	if r := resultOf(t, report, "relu", attr.Float32); r.Status != kerneltest.Skipped || !strings.Contains(r.Reason, "too large") {
		t.Errorf("got %v", r)
	}
}

func TestACustomOpKeepsItsOwnCases(t *testing.T) {
	report, err := kerneltest.Run(t.Context(), faulty(), onCalls("1 twice x=float32[100]\n"))
	if err != nil || resultOf(t, report, "twice", attr.Float32).Status != kerneltest.Passed {
		t.Errorf("got %v, %v", report.Results, err)
	}
}

func TestCallsThatTestNothingAreAnError(t *testing.T) {
	backend := kernelapi.Description{Name: "one", Kernels: []kernelapi.Kernel{kernelapi.Binary("add", add[float32])}}
	for lines, want := range map[string]string{
		"": "the calls are of no op",
		"1 relu x=float32[2]\n2 add x=int8[1] y=int8[1]": "no call matches a kernel of backend one; the calls are of add for int8 NCHW, relu",
		"\n1 add x=float32[2] y=float32[3]":              "line 3: add: ",
	} {
		if _, err := kerneltest.Run(t.Context(), backend, onCalls(lines)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v; want %q", lines, err, want)
		}
	}
}

func TestTheKitHasTheSizesOfModels(t *testing.T) {
	deep := testplugin.BlindMatmul()
	deep.Accept = func(c *kernelapi.Call) error {
		if x := c.In[0]; x.Dims[x.Rank()-1] < 2048 {
			return errors.New("it is too shallow")
		}
		return nil
	}
	deep.Run = func(c *kernelapi.Call) error { clear(c.Out[0].Data); return nil }
	report, err := kerneltest.Run(t.Context(), kernelapi.Description{Name: "deep", Kernels: []kernelapi.Kernel{deep}}, kerneltest.Options{})
	if err != nil || report.Failed != 1 {
		t.Errorf("got %v, %v", report.Results, err)
	}
}

func TestTheVectorBackendPassesAtTheSizesOfModels(t *testing.T) {
	if testing.Short() {
		t.Skip("the cases are large")
	}
	var lines strings.Builder
	for _, op := range meta.Ops() {
		for _, c := range append(cases.ModelSized(op, attr.Float32, attr.AnyLayout), cases.ModelSized(op, attr.Uint8, attr.AnyLayout)...) {
			lines.WriteString("1 " + op.Name + " " + c.Text + "\n")
		}
	}
	report, err := kerneltest.Run(t.Context(), native.New(), onCalls(lines.String()))
	if errors.Is(err, kerneltest.ErrUnsupported) {
		t.Skip(err)
	} else if err != nil || report.Err() != nil {
		t.Errorf("got %v, %v", report.Results, err)
	}
}

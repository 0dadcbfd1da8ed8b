package kerneltest_test

import (
	"math"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/testplugin"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kerneltest"
)

func TestAKernelIsHeldToWhatItDeclares(t *testing.T) {
	honest := testplugin.Rounding("matmul", testplugin.ToBFloat16)
	undeclared, unrunnable := honest, honest
	undeclared.Precision, unrunnable.Features = 0, []string{"avx2", "neon"}
	coarse := testplugin.Rounding("matmul", func(v float32) float32 { return math.Float32frombits(math.Float32bits(v) &^ (1<<19 - 1)) })
	for want, k := range map[string]kernelapi.Kernel{
		"ok   matmul float32 (bfloat16 precision)":                                          honest,
		"FAIL matmul float32: wrong value":                                                  undeclared,
		"FAIL matmul float32 (bfloat16 precision): wrong value":                             coarse,
		"SKIP matmul float32 (avx2, neon, bfloat16 precision): withdrawn: it needs the CPU": unrunnable,
	} {
		report, err := kerneltest.Run(t.Context(), kernelapi.Description{Name: "rounding", Kernels: []kernelapi.Kernel{k}}, kerneltest.Options{})
		if err != nil || len(report.Results) != 1 || !strings.HasPrefix(report.Results[0].String(), want) {
			t.Errorf("got %v, with error %v; want %s", report.Results, err, want)
		}
	}
}

func TestOnlySomeKernelsMayReduceTheirPrecision(t *testing.T) {
	for want, k := range map[string]kernelapi.Kernel{
		"want bfloat16 or none": {Op: "matmul", DType: attr.Float32, Precision: attr.Int8},
		"it is for float64":     {Op: "matmul", DType: attr.Float64, Precision: attr.BFloat16},
		"the op's bound":        {Op: "add", DType: attr.Float32, Precision: attr.BFloat16},
		"not the name of a CPU": {Op: "add", DType: attr.Float32, Features: []string{"a b"}},
	} {
		k.Run = func(*kernelapi.Call) error { return nil }
		_, err := kerneltest.Run(t.Context(), kernelapi.Description{Name: "bad", Kernels: []kernelapi.Kernel{k}}, kerneltest.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v; want %q", err, want)
		}
	}
}

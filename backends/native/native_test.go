package native_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/opkit/opkit/backends/avx2"
	"github.com/opkit/opkit/backends/avx512"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/backends/neon"
	"github.com/opkit/opkit/kernelapi"
)

// This also runs on a CPU without AVX2, where a vector instruction would kill it.
func TestOnlyTheNativeBackendHasKernels(t *testing.T) {
	for arch, backend := range map[string]kernelapi.Backend{"amd64": avx2.New(), "arm64": neon.New()} {
		d, isNative := backend.Describe(), arch == runtime.GOARCH
		if (len(d.Kernels) > 0) != isNative || (native.New().Describe().Name == d.Name) != isNative {
			t.Errorf("on %s, %s has %d kernels and native is %s", runtime.GOARCH, d.Name, len(d.Kernels), native.New().Describe().Name)
		}
	}
}

// Otherwise a model would bounce between their processes.
func TestAVX512HasEveryKernelOfAVX2(t *testing.T) {
	wide := avx512.New().Describe().Kernels
	for _, k := range avx2.New().Describe().Kernels {
		if !slices.ContainsFunc(wide, func(w kernelapi.Kernel) bool { return w.Op == k.Op && w.DType == k.DType && w.Layout == k.Layout }) {
			t.Errorf("avx512 lacks %s for %v", k.Op, k.DType)
		}
	}
}

// Serve takes a Bundle itself, and must still check its kernels.
func TestNativeKeepsTheChecksAtStart(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("there is no Bundle for " + runtime.GOARCH)
	}
	_, starts := native.New().(kernelapi.Starter)
	_, withdraws := native.New().(kernelapi.Withdrawer)
	if !starts || !withdraws {
		t.Errorf("it is a Starter: %v, and a Withdrawer: %v; want both", starts, withdraws)
	}
}

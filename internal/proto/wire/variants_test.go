package wire

import (
	"reflect"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
)

func TestVariantsAreHiddenFromTheFirstRelease(t *testing.T) {
	plain := kernelapi.Kernel{Op: "matmul", DType: attr.Float32, Run: func(*kernelapi.Call) error { return nil }}
	featured, reduced := plain, plain
	featured.Features, reduced.Precision = []string{"avx512vnni"}, attr.BFloat16
	want := must(engine.New(kernelapi.Description{Name: "test", Kernels: []kernelapi.Kernel{featured, plain, reduced}}, nil)).Description()
	m := sent(must(EncodeDescription(want)))
	if first := m.GetKernels(); len(first) != 1 || first[0].GetFeatures() != nil || first[0].GetPrecision() != 0 {
		t.Errorf("the first release would see %v", first)
	}
	if got := must(DecodeDescription(m, noInferrer{})); !reflect.DeepEqual(got.Kernels, want.Kernels) {
		t.Errorf("got\n%+v\nwant\n%+v", got.Kernels, want.Kernels)
	}

	m.LaterKernels[1].Precision = pb.DataType(99)
	if got := must(DecodeDescription(m, noInferrer{})); got.Kernels[2].Withdrawn == "" {
		t.Error("a kernel of an unknown precision is not withdrawn")
	}
	m.Kernels, m.LaterKernels = m.GetLaterKernels()[:1], nil
	if _, err := DecodeDescription(m, noInferrer{}); err == nil || !strings.Contains(err.Error(), "later_kernels") {
		t.Errorf("got error %v for a variant among the first kernels", err)
	}
}

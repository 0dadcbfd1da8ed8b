package cases_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/format/callfile"
	"github.com/opkit/opkit/meta"
)

// A host records attributes as InferMeta has left them, so that must accept its own work and not change it again.
func TestARecordedCallReadsBackAsTheSameCall(t *testing.T) {
	reference := generic.New().Describe().Kernels
	for _, op := range meta.Ops() {
		for _, dtype := range []attr.DataType{attr.Float32, attr.Int32, attr.Uint8} {
			for _, c := range cases.For(op, dtype, attr.AnyLayout) {
				text := callfile.Describe(op, c.Call())
				again, err := cases.Recorded(op, strings.TrimPrefix(text, op.Name))
				if err != nil {
					t.Errorf("%s: %v", text, err)
					break
				}
				sameOutputs := slices.EqualFunc(again.Out, c.Out, func(a, b meta.Tensor) bool { return a.String() == b.String() })
				if got := callfile.Describe(op, again.Call()); got != text || !sameOutputs || again.KeyDType != dtype {
					t.Errorf("%s, which gives %v, was read back as %s, which gives %v", text, c.Out, got, again.Out)
					break
				}
				if kernel, err := again.Kernel(reference); err == nil && !c.Fails && c.Work < 1<<12 && !strings.Contains(c.Text, ":") {
					if err := kernel.Run(again.Fill(1).Allocate()); err != nil {
						t.Errorf("%s refuses the values that are drawn for %s: %v", op.Name, again.Text, err)
						break
					}
				}
			}
		}
	}
}

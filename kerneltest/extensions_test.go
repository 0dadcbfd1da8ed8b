package kerneltest_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kerneltest"
)

func TestAKernelIsCheckedOnlyOnTheExtensionsThatItLists(t *testing.T) {
	all := generic.New().Describe().Kernels
	complete := all[slices.IndexFunc(all, func(k kernelapi.Kernel) bool { return k.Op == "max" && k.DType == attr.Int8 })]
	for _, extensions := range [][]string{nil, {"allow_empty"}} {
		older := complete
		older.Extensions, older.Run = extensions, func(c *kernelapi.Call) error {
			if c.Attrs.Bool("allow_empty") {
				return errors.New("it does not handle an empty axis")
			}
			return complete.Run(c)
		}
		report, err := kerneltest.Run(t.Context(), kernelapi.Description{Name: "older", Kernels: []kernelapi.Kernel{older}}, kerneltest.Options{})
		if err != nil || report.Failed != len(extensions) || report.Passed != 1-len(extensions) {
			t.Errorf("with the extensions %q, %d kernels pass and %d fail (error: %v)", extensions, report.Passed, report.Failed, err)
		}
	}
}

package kerneltest

import (
	"errors"
	"testing"

	"github.com/opkit/opkit/kernelapi"
)

// Check runs the kit on backend, and reports each kernel as a subtest, such as
// add/float32. It skips a kernel with no cases, and the whole test on a CPU that
// cannot run the backend. It fails if no case ran.
func Check(t *testing.T, backend kernelapi.Backend) {
	t.Helper()
	report, err := Run(t.Context(), backend, Options{Seed: 1})
	if errors.Is(err, ErrUnsupported) {
		t.Skip(err)
	}
	for _, result := range report.Results {
		t.Run(result.Op+"/"+result.variety(), func(t *testing.T) {
			switch result.Status {
			case Failed:
				t.Error(result.Failure)
			case Skipped:
				t.Skip(result.Reason)
			}
		})
	}
	if err == nil && report.Failed == 0 {
		err = report.Err()
	}
	if err != nil {
		t.Error(err)
	}
}

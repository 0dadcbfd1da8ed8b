package main

import (
	"slices"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/avx2"
	"github.com/opkit/opkit/backends/avx512"
	"github.com/opkit/opkit/backends/neon"
	"github.com/opkit/opkit/kernelapi"
)

func TestDoctorNamesTheBestBackendThatIsMissing(t *testing.T) {
	for _, b := range []kernelapi.Backend{avx512.New(), avx2.New(), neon.New()} {
		best := b.Describe()
		installed := []opkit.BackendInfo{{Name: "generic"}, {Name: "avx2"}, {Name: "avx512"}, {Name: "neon"}}
		if got := missingBackend(best.Features, installed); got != "" {
			t.Errorf("with all installed, it misses %s", got)
		}
		others := slices.DeleteFunc(installed, func(info opkit.BackendInfo) bool { return info.Name == best.Name })
		if got := missingBackend(best.Features, others); got != best.Name {
			t.Errorf("it misses %q; want %s", got, best.Name)
		}
		if got := missingBackend(best.Features[:len(best.Features)-1], others); got == best.Name {
			t.Errorf("it misses %s on a CPU that cannot run it", got)
		}
	}
}

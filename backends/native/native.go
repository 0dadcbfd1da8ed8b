// Package native picks the fastest bundled backends for the machine, for a
// program that links its backends in.
package native

import (
	"runtime"

	"github.com/opkit/opkit/backends/avx2"
	"github.com/opkit/opkit/backends/avx512"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/backends/neon"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/kernelapi"
)

// New returns avx2 on amd64, neon on arm64, and generic elsewhere. On a CPU with
// AVX-512 it is also a kernelapi.Bundle, from which a host links both avx512 and
// avx2. A host still checks that the CPU has a backend's features before using it.
func New() kernelapi.Backend {
	switch runtime.GOARCH {
	case "amd64":
		// A mistake in the list of hidden features is for the host to report.
		if features, err := cpu.Detect(); err == nil && features.Check(simd.AVX512.Features()) == nil {
			return withAVX512{avx2.New().(checked)}
		}
		return avx2.New()
	case "arm64":
		return neon.New()
	}
	return generic.New()
}

// checked is a backend that tries its kernels when it starts.
type checked interface {
	kernelapi.Backend
	kernelapi.Starter
	kernelapi.Withdrawer
}

type withAVX512 struct{ checked }

func (b withAVX512) Backends() []kernelapi.Backend {
	return []kernelapi.Backend{avx512.New(), b.checked}
}

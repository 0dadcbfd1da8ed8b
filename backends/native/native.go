// Package native picks the fastest bundled backend for the architecture being
// built, for a program that links its backend in.
package native

import (
	"runtime"

	"github.com/opkit/opkit/backends/avx2"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/backends/neon"
	"github.com/opkit/opkit/kernelapi"
)

// New returns avx2 on amd64, neon on arm64, and generic elsewhere. A host still
// checks that the CPU has the backend's features before using it.
func New() kernelapi.Backend {
	switch runtime.GOARCH {
	case "amd64":
		return avx2.New()
	case "arm64":
		return neon.New()
	}
	return generic.New()
}

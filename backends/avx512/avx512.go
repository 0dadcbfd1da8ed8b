// Package avx512 is the backend for x86-64 processors with AVX-512 F, BW, DQ and
// VL. It has every kernel of package avx2, and gives the same bits.
package avx512

import (
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/backends/internal/vector"
	"github.com/opkit/opkit/kernelapi"
)

// New returns the backend. It is safe to call on any CPU, and has no kernels
// unless built for amd64.
func New() kernelapi.Backend { return vector.New(simd.AVX512) }

// Package neon is the backend for 64-bit Arm processors.
package neon

import (
	"github.com/opkit/opkit/backends/internal/simd"
	"github.com/opkit/opkit/backends/internal/vector"
	"github.com/opkit/opkit/kernelapi"
)

// New returns the backend. It is safe to call on any CPU, and has no kernels
// unless built for arm64.
func New() kernelapi.Backend { return vector.New(simd.NEON) }

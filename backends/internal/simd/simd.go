// Package simd declares the vector micro-kernels: AVX2 on amd64 and NEON on
// arm64, behind one set of functions that give the same bits on both.
//
// The kernels check nothing, neither bounds nor CPU features, and cannot be
// preempted, so callers keep each call under about a millisecond. All other
// files here are written by ../gen.
package simd

import "runtime"

// Available reports whether this architecture has the kernels. On any other
// they panic.
const Available = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"

//go:generate go run -C ../gen .

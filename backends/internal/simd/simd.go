// Package simd declares the vector micro-kernels, which give the same bits on
// AVX2, AVX-512 and NEON.
//
// An ISA is a backend's table: its methods are the micro-kernels and block sizes
// that differ between backends. A micro-kernel that gains nothing from 512 bits
// is a plain function, which all of them share.
//
// The kernels check nothing, neither bounds nor CPU features, and cannot be
// preempted, so callers keep each call under about a millisecond. The files that
// are named for a family of kernels are written by ../gen.
package simd

import "runtime"

//go:generate go run -C ../gen .

// Available reports whether this architecture has the kernels. On any other
// they panic.
const Available = onAMD64 || runtime.GOARCH == "arm64"

const onAMD64 = runtime.GOARCH == "amd64"

// An ISA is an instruction set, with its micro-kernels and block sizes.
type ISA uint8

// The instruction sets.
const (
	AVX2 ISA = iota
	AVX512
	NEON
)

var instructionSets = [...]struct {
	name, arch    string
	features, dot []string
}{
	AVX2:   {"avx2", "amd64", []string{"avx2", "fma", "f16c"}, []string{"avxvnni"}},
	AVX512: {"avx512", "amd64", []string{"avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512dq", "avx512vl"}, []string{"avx512vnni"}},
	NEON:   {"neon", "arm64", []string{"neon"}, []string{"dotprod"}},
}

// String returns the name of the backend.
func (isa ISA) String() string { return instructionSets[isa].name }

// Built reports whether this program has isa's kernels.
func (isa ISA) Built() bool { return instructionSets[isa].arch == runtime.GOARCH }

// Features returns those that the CPU must have.
func (isa ISA) Features() []string { return append([]string(nil), instructionSets[isa].features...) }

// DotFeatures returns the further features that the micro-kernels for dot products of bytes need.
func (isa ISA) DotFeatures() []string { return append([]string(nil), instructionSets[isa].dot...) }

package vm

import (
	"fmt"
	"math/bits"
	"strings"
)

// A Type is the type of a vector's lanes: a letter and a width in bits.
type Type string

// The lane types. F16 can only be moved, widened and narrowed to.
const (
	F16 Type = "F16"
	F32 Type = "F32"
	F64 Type = "F64"
	I8  Type = "I8"
	I16 Type = "I16"
	I32 Type = "I32"
	I64 Type = "I64"
	U8  Type = "U8"
	U16 Type = "U16"
	U32 Type = "U32"
	U64 Type = "U64"
)

// Unsigned returns the unsigned type of size bytes.
func Unsigned(size int) Type { return Type(fmt.Sprint("U", 8*size)) }

// Size returns the bytes in a lane.
func (t Type) Size() int { return map[Type]int{"8": 1, "16": 2, "32": 4, "64": 8}[t[1:]] }

// IsFloat reports whether the lanes are floating-point numbers.
func (t Type) IsFloat() bool { return t[0] == 'F' }

// IsSigned reports whether the lanes are signed integers.
func (t Type) IsSigned() bool { return t[0] == 'I' }

// Go returns the Go type that holds one lane.
func (t Type) Go() string {
	if t == F16 {
		return "uint16"
	}
	return strings.NewReplacer("F", "float", "I", "int", "U", "uint").Replace(string(t))
}

func (t Type) resized(size int) Type { return t[:1] + Unsigned(size)[1:] }

func (t Type) log2() int { return bits.TrailingZeros(uint(t.Size())) }

// x86 returns the suffix of x86 vector instructions.
func (t Type) x86() string {
	if t.IsFloat() {
		return map[Type]string{F32: "PS", F64: "PD"}[t]
	}
	return string("BWDQ"[t.log2()])
}

// arrangement returns NEON's name for 128 bits of these lanes.
func (t Type) arrangement() string { return [...]string{"16b", "8h", "4s", "2d"}[t.log2()] }

// halfArrangement returns NEON's name for 64 bits of these lanes.
func (t Type) halfArrangement() string { return [...]string{"8b", "4h", "2s", "1d"}[t.log2()] }

// sizeField returns the bits that select these lanes in most NEON encodings.
func (t Type) sizeField() uint32 {
	if t.IsFloat() {
		return uint32(t.Size()/8) << 22
	}
	return uint32(t.log2()) << 22
}

// scalarStore returns the arm64 move of one lane from a general register.
func (t Type) scalarStore() string { return "MOV" + string("BHWD"[t.log2()]) }

// scalarLoad returns the arm64 move of one lane to a general register.
func (t Type) scalarLoad() string {
	if t.IsSigned() || t.Size() == 8 {
		return t.scalarStore()
	}
	return t.scalarStore() + "U"
}

// scalarMove returns the arm64 move of 4, 8 or 16 bytes of a vector register.
func scalarMove(bytes int) string { return map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}[bytes] }

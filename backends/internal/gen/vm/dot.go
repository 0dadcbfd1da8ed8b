package vm

// NeedsDot makes the kernel one for CPUs with an instruction for AddDot. It is
// emitted for VNNI of both widths, and for NEON with the dot product. It becomes
// a method of simd.ISA, whose callers must declare its DotFeatures.
func (fn *Func) NeedsDot() { fn.needsDot = true }

// DotType returns the lanes of AddDot's first factor: U8 on x86, and I8 on Arm.
func (target Target) DotType() Type {
	if target == NEON {
		return I8
	}
	return U8
}

// AddDot adds to each I32 lane of v the four products of the bytes in that lane of
// a and b. It is exact, and the sum wraps. a has lanes of DotType, and b of I8.
func (v Vec) AddDot(a, b Vec) Vec {
	k := v.k
	v.need(k.HasDot, "AddDot in a kernel that is not marked NeedsDot")
	v.need(v.Type == I32 && a.Type == k.DotType() && b.Type == I8, "AddDot of "+string(a.Type)+" and "+string(b.Type))
	z := v.Var()
	switch k.Target {
	case AVX2: // Go's assembler knows only the encoding that needs AVX-512
		k.encoded(encoding{"{vex} vpdpbusd", prefix66, 0x50, "mvr", "AVXVNNI"}, true, b.Y, a.Y, z.Y)
	case AVX512:
		k.x86("VPDPBUSD", b.Y, a.Y, z.Y)
	default:
		z.Halves(0x4E809400, "sdot v{D}.4s, v{n}.16b, v{m}.16b", a, b)
	}
	return z
}

package vm

// NeedsDot makes the kernel one for CPUs with an instruction for AddDot. It is
// emitted only for AVX-512 with VNNI, at 512 bits, and for NEON with the dot
// product. Its callers must declare simd.ISA.DotFeatures.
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
	if k.X86 != nil {
		k.x86("VPDPBUSD", b.Y, a.Y, z.Y)
		return z
	}
	return z.Halves(0x4E809400, "sdot v{D}.4s, v{n}.16b, v{m}.16b", a, b)
}

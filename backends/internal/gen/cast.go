package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("cast", casts) }

// casts describes the conversions to and from float32.
func casts(f *vm.File) {
	cast(f, "F32ToF16", vm.F32, vm.F16, vm.Vec.Narrow)
	cast(f, "F16ToF32", vm.F16, vm.F32, vm.Vec.Widen)
	cast(f, "F32ToBF16", vm.F32, vm.U16, toBFloat16)
	cast(f, "BF16ToF32", vm.U16, vm.F32, func(v vm.Vec) vm.Vec { return v.Widen().Shl(16) })
	cast(f, "F32ToF64", vm.F32, vm.F64, vm.Vec.Widen)
	cast(f, "F64ToF32", vm.F64, vm.F32, vm.Vec.Narrow)
	cast(f, "I64ToF32", vm.I64, vm.F32, fromInt64)
	for _, t := range []vm.Type{vm.I8, vm.U8, vm.I16, vm.U16, vm.I32} {
		cast(f, string(t)+"ToF32", t, vm.F32, func(v vm.Vec) vm.Vec {
			for v.Type.Size() < 4 {
				v = v.Widen()
			}
			return v.As(vm.I32).ToFloat()
		})
		cast(f, "F32To"+string(t), vm.F32, t, func(v vm.Vec) vm.Vec { return saturate(v, t) })
	}
}

func cast(f *vm.File, name string, from, to vm.Type, convert func(vm.Vec) vm.Vec) {
	decl := fmt.Sprintf("Cast%s(dst []%s, x []%s)", name, to.Go(), from.Go())
	f.Func(decl, "converts len(dst) elements, as the cast op does.", func(k *vm.Kernel) {
		dst, x := k.Array(to, "dst"), k.Array(from, "x")
		k.Each(k.Len("dst"), mapUnroll, []vm.Array{dst, x}, func(s vm.Span) { s.Store(dst, convert(s.Load(x))) })
	}).AnyWidth()
}

// toBFloat16 rounds to the nearest upper half of a float32, ties to even.
func toBFloat16(v vm.Vec) vm.Vec {
	k, bits := v.Kernel(), v.As(vm.U32)
	odd := bits.Shl(15).Shr(31)
	rounded := bits.Add(k.Bits(vm.U32, 0x7FFF)).Add(odd)
	return rounded.Or(v.IsNaN()).Shr(16).Narrow() // rounding could carry a NaN into an infinity
}

// fromInt64 goes by way of a float64. Low bits that would not fit in one are
// first folded into the bit above them, so that it rounds only once.
func fromInt64(v vm.Vec) vm.Vec {
	k, bits := v.Kernel(), v.As(vm.U64)
	spare := k.Bits(vm.U64, 1<<11-1)
	fits := bits.Add(k.Bits(vm.U64, 1<<53)).Shr(54).Eq(k.Zero(vm.U64))
	bits = fits.Select(bits, bits.And(spare).Add(spare).Or(bits).AndNot(spare))
	// Each word becomes the low bits of a float, whose leading part is then taken away.
	low := k.Const(vm.F64, 1<<52).Or(bits.Shl(32).Shr(32))
	high := k.Const(vm.F64, 1<<84+1<<63).Xor(bits.Shr(32))
	return high.Sub(k.Const(vm.F64, 1<<84+1<<63+1<<52)).Add(low).Narrow()
}

// saturate truncates F32 lanes to the integer type t. NaN gives 0.
func saturate(v vm.Vec, t vm.Type) vm.Vec {
	if t == vm.I32 {
		return v.SaturateToInt()
	}
	k, values := v.Kernel(), float64(int(1)<<(8*t.Size()))
	lowest := 0.0
	if t.IsSigned() {
		lowest, v = -values/2, v.And(v.Eq(v))
	}
	v = v.Larger(k.Const(vm.F32, lowest)).Smaller(k.Const(vm.F32, lowest+values-1)).TruncToInt()
	for v.Type.Size() > t.Size() {
		v = v.Narrow()
	}
	return v
}

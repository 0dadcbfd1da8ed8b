package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("quantize", quantizers) }

// quantizers convert to and from bytes. Each takes a byte xor flip as an int8, so that 0x80 serves uint8.
func quantizers(f *vm.File) {
	const (
		grid   = "rows, columns, dstStride, xStride int"
		coding = "scale, lowest, highest float32, zero int32, flip uint8"
	)
	shape := vm.Trial{"rows": 2, "columns": 127, "dstStride": 130, "xStride": 128}
	coded := vm.Trial{"rows": 2, "columns": 127, "dstStride": 130, "xStride": 128, "scale": 0.03, "lowest": -100, "highest": 90, "zero": 7, "flip": 0x80}

	f.Func("QuantizeF32(dst *uint8, x *float32, "+grid+", "+coding+")",
		"sets dst to x/scale, which it keeps from lowest to highest and rounds, plus zero. NaN counts as 0.", func(k *vm.Kernel) {
			x, quantize := k.Array(vm.F32, "x"), quantizerOf(k)
			storeByteRows(k, x, nil, func(s vm.Span) vm.Vec { return quantize(s.Load(x)) })
		}).AnyWidth(coded)
	f.Func("ScaleSums(dst *float32, x *int32, scales, bias *float32, "+grid+")",
		"sets dst[i][j] to x[i][j]*scales[j] + bias[j], rounding each step.", func(k *vm.Kernel) {
			dst, x := k.Array(vm.F32, "dst"), k.Array(vm.I32, "x")
			columns, scaled := sumScalerOf(k, x)
			eachGridRow(k, dst, x, columns, func(arrays []vm.Array) {
				k.Each(k.Arg("columns"), 4, arrays, func(s vm.Span) { s.Store(dst, scaled(s)) })
			})
		}).AnyWidth(shape)
	f.Func("RequantizeSums(dst *uint8, x *int32, scales, bias *float32, "+grid+", "+coding+")",
		"is ScaleSums and then QuantizeF32.", func(k *vm.Kernel) {
			x, quantize := k.Array(vm.I32, "x"), quantizerOf(k)
			columns, scaled := sumScalerOf(k, x)
			storeByteRows(k, x, columns, func(s vm.Span) vm.Vec { return quantize(scaled(s)) })
		}).AnyWidth(coded)
	f.Func("QuantizeEachF32(dst []uint8, x, scales []float32, zeros []uint8, lowest, highest int32, flip uint8)",
		"is QuantizeF32 with a scale and a zero point for each element, where lowest and highest limit the result.", quantizeEach).
		AnyWidth(vm.Trial{"lowest": -100, "highest": 90, "flip": 0x80})

	f.Func("DequantizeF32(dst []float32, x []uint8, scale float32, zero, flip uint8)", "sets dst to (x - zero)*scale.", func(k *vm.Kernel) {
		dst, x, flip, scale := k.Array(vm.F32, "dst"), k.Array(vm.U8, "x"), k.SplatArg("flip"), k.SplatArg("scale")
		zero := signedLanes(k.SplatArg("zero"), flip)
		k.Each(k.Len("dst"), 4, []vm.Array{dst, x}, func(s vm.Span) {
			s.Store(dst, signedLanes(s.Load(x), flip).Sub(zero).ToFloat().Mul(scale))
		})
	}).AnyWidth()
	f.Func("DequantizeEachF32(dst []float32, x []uint8, scales []float32, zeros []uint8, flip uint8)",
		"is DequantizeF32 with a scale and a zero point for each element.", func(k *vm.Kernel) {
			dst, x, scales, zeros := k.Array(vm.F32, "dst"), k.Array(vm.U8, "x"), k.Array(vm.F32, "scales"), k.Array(vm.U8, "zeros")
			flip := k.SplatArg("flip")
			k.Each(k.Len("dst"), 2, []vm.Array{dst, x, scales, zeros}, func(s vm.Span) {
				s.Store(dst, signedLanes(s.Load(x), flip).Sub(signedLanes(s.Load(zeros), flip)).ToFloat().Mul(s.Load(scales)))
			})
		}).AnyWidth()

	f.Func("ExtremeBitsF32(x []float32) (signed int32, unsigned uint32)",
		`returns the greatest of 0 and the bits of x, read in both ways: those of the highest
positive element, and of the lowest negative one if there is one. NaNs lie beyond the infinities.`, extremeBits).AnyWidth()
	f.Func("FlipBytes(dst, x []uint8, flip uint8)", "sets dst to x xor flip.", func(k *vm.Kernel) {
		dst, x, flip := k.Array(vm.U8, "dst"), k.Array(vm.U8, "x"), k.SplatArg("flip")
		k.Each(k.Len("dst"), 2, []vm.Array{dst, x}, func(s vm.Span) { s.Store(dst, s.Load(x).Xor(flip)) })
	}).AnyWidth()
	f.Func("WidenBytes(dst []uint16, x []uint8, flip uint8)", "sets dst to x xor flip.", func(k *vm.Kernel) {
		dst, x, flip := k.Array(vm.U16, "dst"), k.Array(vm.U8, "x"), k.SplatArg("flip")
		k.Each(k.Len("dst"), 4, []vm.Array{dst, x}, func(s vm.Span) { s.Store(dst, s.Load(x).Xor(flip).Widen()) })
	}).AnyWidth()
}

// signedLanes widens the first bytes of v to I32.
func signedLanes(v, flip vm.Vec) vm.Vec { return v.Xor(flip).As(vm.I8).Widen().Widen() }

// roundedWithin rounds v to I32 lanes between two whole numbers. NaN gives 0.
func roundedWithin(v, lowest, highest vm.Vec) vm.Vec {
	v = v.And(v.Eq(v))
	return v.AtLeast(lowest).AtMost(highest).RoundToInt()
}

func quantizerOf(k *vm.Kernel) func(vm.Vec) vm.Vec {
	scale, lowest, highest, zero := k.SplatArg("scale"), k.SplatArg("lowest"), k.SplatArg("highest"), k.SplatArg("zero")
	return func(x vm.Vec) vm.Vec { return roundedWithin(x.Div(scale), lowest, highest).Add(zero) }
}

// sumScalerOf returns the arrays that have a value for each column, and what scales a span of x by them.
func sumScalerOf(k *vm.Kernel, x vm.Array) ([]vm.Array, func(vm.Span) vm.Vec) {
	scales, bias := k.Array(vm.F32, "scales"), k.Array(vm.F32, "bias")
	return []vm.Array{scales, bias}, func(s vm.Span) vm.Vec { return s.Load(x).ToFloat().Mul(s.Load(scales)).Add(s.Load(bias)) }
}

// eachGridRow has row advance all of the arrays over the columns. Those in byColumn start again in each row.
func eachGridRow(k *vm.Kernel, dst, x vm.Array, byColumn []vm.Array, row func(arrays []vm.Array)) {
	gap := func(a vm.Array, stride string) vm.Int { return k.Arg(stride).Sub(k.Arg("columns")).Mul(a.Type.Size()) }
	dstGap, xGap := gap(dst, "dstStride"), gap(x, "xStride")
	k.Loop(k.Arg("rows"), 1, func() {
		row(append([]vm.Array{dst, x}, byColumn...))
		dst.Ptr.Inc(dstGap)
		x.Ptr.Inc(xGap)
		for _, a := range byColumn {
			a.Ptr.Dec(k.Arg("columns").Mul(a.Type.Size()))
		}
	})
}

func storeByteRows(k *vm.Kernel, x vm.Array, byColumn []vm.Array, value func(vm.Span) vm.Vec) {
	dst, flip := k.Array(vm.U8, "dst"), k.SplatArg("flip")
	eachGridRow(k, dst, x, byColumn, func(arrays []vm.Array) { storeBytes(k.Arg("columns"), dst, flip, arrays, value) })
}

// storeBytes fills n bytes of dst, one of the arrays, with I32 values that fit an int8.
func storeBytes(n vm.Int, dst vm.Array, flip vm.Vec, arrays []vm.Array, value func(vm.Span) vm.Vec) {
	k := flip.Kernel()
	lanes := k.Lanes(vm.I32)
	k.Loop(n, k.VecBytes, func() {
		var parts [4]vm.Vec
		for i := range parts {
			parts[i] = value(vm.Span{Offset: i * lanes, Count: lanes})
		}
		vm.JoinBytes(parts).Xor(flip).Store(dst.Ptr.At(0))
		for _, a := range arrays {
			a.Ptr.Inc(k.VecBytes * a.Type.Size())
		}
	})
	k.Each(n, 1, arrays, func(s vm.Span) {
		v := value(s)
		s.Store(dst, vm.JoinBytes([4]vm.Vec{v, v, v, v}).Xor(flip))
	})
}

func quantizeEach(k *vm.Kernel) {
	dst, x, scales, zeros := k.Array(vm.U8, "dst"), k.Array(vm.F32, "x"), k.Array(vm.F32, "scales"), k.Array(vm.U8, "zeros")
	lowest, highest, flip := k.SplatArg("lowest"), k.SplatArg("highest"), k.SplatArg("flip")
	below, above := k.Const(vm.F32, math.MinInt16), k.Const(vm.F32, math.MaxInt16)
	storeBytes(k.Len("dst"), dst, flip, []vm.Array{dst, x, scales, zeros}, func(s vm.Span) vm.Vec {
		return roundedWithin(s.Load(x).Div(s.Load(scales)), below, above).Add(signedLanes(s.Load(zeros), flip)).Max(lowest).Min(highest)
	})
}

func extremeBits(k *vm.Kernel) {
	x, signed, unsigned := k.Array(vm.I32, "x"), k.Zero(vm.I32).Var(), k.Zero(vm.U32).Var()
	k.Each(k.Len("x"), 4, []vm.Array{x}, func(s vm.Span) {
		v := s.Load(x)
		signed.Set(signed.Max(v))
		unsigned.Set(unsigned.Max(v.As(vm.U32)))
	})
	k.SetResult("signed", signed.Reduce(vm.Vec.Max).First())
	k.SetResult("unsigned", unsigned.Reduce(vm.Vec.Max).First())
}

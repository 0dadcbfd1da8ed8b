package vm

import (
	"fmt"
	"slices"
)

// An opCase computes a vector from two inputs, which are also in memory at in.
type opCase struct {
	types []Type
	run   func(a, b Vec, in Int) Vec
}

// opCases holds the cases by name. The test file beside an instruction adds to it from init.
var opCases = basicCases()

func basicCases() map[string]opCase {
	floats, wide := []Type{F32, F64}, []Type{I16, U16, I32, U32, I64, U64}
	ints := append([]Type{I8, U8}, wide...)
	all, words := slices.Concat(floats, ints), []Type{F32, F64, U32, U64}
	cases := map[string]opCase{}
	add := func(name string, types []Type, run func(a, b Vec, in Int) Vec) { cases[name] = opCase{types, run} }
	binary := func(types []Type, ops map[string]func(a, b Vec) Vec) {
		for name, op := range ops {
			add(name, types, func(a, b Vec, _ Int) Vec { return op(a, b) })
		}
	}
	unary := func(types []Type, ops map[string]func(Vec) Vec) {
		for name, op := range ops {
			add(name, types, func(a, _ Vec, _ Int) Vec { return op(a) })
		}
	}
	both := func(x, y Vec) Vec { return x.As(U32).Add(y.As(U32).Shl(1)) }

	binary(all, map[string]func(a, b Vec) Vec{
		"Add": Vec.Add, "Sub": Vec.Sub, "Max": Vec.Max, "Min": Vec.Min, "Larger": Vec.Larger, "Smaller": Vec.Smaller,
		"And": Vec.And, "Or": Vec.Or, "Xor": Vec.Xor, "AndNot": Vec.AndNot,
		"ZipLow": Vec.ZipLow, "ZipHigh": Vec.ZipHigh, "Even": Vec.Even, "Odd": Vec.Odd,
		"LowHalves": Vec.LowHalves, "HighHalves": Vec.HighHalves,
		"Eq":           func(a, b Vec) Vec { return a.Eq(b).Select(a.k.Const(a.Type, 1), b) },
		"Lt":           func(a, b Vec) Vec { return a.Lt(b).Select(a.k.Const(a.Type, 2), b) },
		"Le":           func(a, b Vec) Vec { return a.Le(b).Select(a.k.Const(a.Type, 3), b) },
		"Interleave":   func(a, b Vec) Vec { return both(a.Interleave(b)) },
		"Deinterleave": func(a, b Vec) Vec { return both(a.Deinterleave(b)) },
		"Shuffle":      func(a, b Vec) Vec { return a.Shuffle(b.And(a.k.Bits(U8, 15))) },
	})
	unary(all, map[string]func(Vec) Vec{
		"Neg": Vec.Neg, "Not": Vec.Not, "High": Vec.High, "SwapHalves": Vec.SwapHalves,
		"Lane1":    func(a Vec) Vec { return a.Lane(1) },
		"LastLane": func(a Vec) Vec { return a.Lane(a.Lanes() - 1) },
	})
	binary(slices.Concat(floats, wide), map[string]func(a, b Vec) Vec{"Mul": Vec.Mul})
	binary(floats, map[string]func(a, b Vec) Vec{
		"Div":    Vec.Div,
		"AddMul": func(a, b Vec) Vec { return a.AddMul(b, b.Add(a)) },
		"SubMul": func(a, b Vec) Vec { return a.SubMul(b, b.Add(a)) },
		"MulAdd": func(a, b Vec) Vec { return a.MulAdd(b, b.Add(a)) },
	})
	unary(floats, map[string]func(Vec) Vec{
		"Sqrt": Vec.Sqrt, "Abs": Vec.Abs, "Round": Vec.Round, "Floor": Vec.Floor, "Ceil": Vec.Ceil, "Trunc": Vec.Trunc,
		"IsNaN": func(a Vec) Vec { return a.IsNaN().As(U8) },
		"Clamp": func(a Vec) Vec { return a.AtLeast(a.k.Const(a.Type, -2)).AtMost(a.k.Const(a.Type, 3)) },
	})
	unary([]Type{F32}, map[string]func(Vec) Vec{
		"SaturateToInt": Vec.SaturateToInt,
		"RoundToInt":    func(a Vec) Vec { return a.Abs().Lt(a.k.Const(F32, 1e9)).And(a).RoundToInt() },
		"ToFloat":       func(a Vec) Vec { return a.As(I32).ToFloat() },
	})
	unary([]Type{F16, F32, I8, U8, I16, U16, I32, U32}, map[string]func(Vec) Vec{"Widen": Vec.Widen})
	unary(slices.Concat(floats, wide), map[string]func(Vec) Vec{"Narrow": Vec.Narrow})
	unary([]Type{I16, U16, I32, U32, U64}, map[string]func(Vec) Vec{"Shift": func(a Vec) Vec { return a.Shl(3).Xor(a.Shr(5)) }})
	binary([]Type{U32, U64}, map[string]func(a, b Vec) Vec{
		"ShlBy": func(a, b Vec) Vec { return a.ShlBy(b.And(a.k.Bits(a.Type, 63))) },
		"ShrBy": func(a, b Vec) Vec { return a.ShrBy(b.And(a.k.Bits(a.Type, 63))) },
	})
	binary([]Type{U64}, map[string]func(a, b Vec) Vec{"MulLow32": Vec.MulLow32})
	binary([]Type{U32}, map[string]func(a, b Vec) Vec{"MulWide": func(a, b Vec) Vec { return both(a.MulWide(b)) }})
	binary(words, map[string]func(a, b Vec) Vec{
		"Reduce":   func(a, _ Vec) Vec { return a.Reduce(Vec.Add) },
		"MaskBits": func(a, b Vec) Vec { return a.Gt(b).MaskBits().Splat(U16) },
		"Any": func(a, b Vec) Vec {
			z := a.Var()
			a.k.IfElse(a.Eq(b).Any(), func() { z.Set(b) }, func() { z.Set(z.Neg()) })
			return z
		},
	})
	add("Loads", all, func(a, _ Vec, in Int) Vec {
		k, t := a.k, a.Type
		k.Prefetch(in.At(4096))
		k.PrefetchFar(in.At(4096))
		v := k.Broadcast(t, in.At(3).Index(k.Int(2), 4)).Xor(k.LoadHalves(t, in.At(40), in.At(1)))
		return v.Xor(k.LoadFirst(t, in.At(9), 1)).Xor(k.LoadFirst(t, in.At(5), 2)).Xor(k.LoadBlock(t, in.At(7))).As(U8)
	})
	add("Stores", all, func(a, b Vec, _ Int) Vec {
		local := a.k.Local(FixedBytes)
		a.StoreHalves(local.At(16), local.At(0))
		b.StoreFirst(local.At(3), 1)
		b.StoreFirst(local.At(13), 2)
		return a.k.Load(U8, local.At(0))
	})
	add("Ints", ints, func(a, _ Vec, in Int) Vec {
		k := a.k
		x, table := k.LoadInt(a.Type, in.At(2)), k.Table([]uint64{5, 6, 7, 8})
		x = x.Mul(x.Shr(3)).Sub(1 << 40).Xor(x.Shl(9)).Or(x.And(0x50)).Add(-7)
		return x.Add(k.LoadInt(U64, table.Index(x.And(3), 8))).Splat(U64)
	})
	for row := range 4 {
		add(fmt.Sprint("Transpose", row), words, func(a, _ Vec, in Int) Vec {
			rows := make([]Vec, a.Lanes())
			for i := range rows {
				rows[i] = a.k.Load(a.Type, in.At(4*i))
			}
			return Transpose(rows)[row*len(rows)/4]
		})
	}
	return cases
}

package vm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// tableOfISAs stands in for what package simd gives to generated code.
const tableOfISAs = `
type ISA int
type form struct{}
type trial struct{}
const onAMD64, rounds, size = true, 120, 128
func (isa ISA) runs(*form) bool { return isa == 512 }
func (*form) register(string, func(ISA, *trial)) {}
func filled[T any](*trial, int) []T { return nil }
`

// blockwise names the opCases in which no block of the result depends on another.
const blockwise = `Add Sub Mul Div Max Min Larger Smaller And Or Xor AndNot Not Neg Eq Lt Le IsNaN Clamp AddMul SubMul MulAdd
	Sqrt Abs Round Floor Ceil Trunc SaturateToInt RoundToInt ToFloat Shift ShlBy ShrBy MulLow32 MulWide ZipLow ZipHigh Even Odd Shuffle`

// A spanCase writes up to 128 bytes at out, from 256 at in, whatever the size of a Vec.
type spanCase struct {
	types []Type
	run   func(k *Kernel, t Type, out, in Int)
}

func spanCases() map[string]spanCase {
	const span = 64
	all, words := opCases["Add"].types, []Type{F32, F64, U32, U64}
	cases := map[string]spanCase{}
	each := func(name string, types []Type, step func(k *Kernel, t Type, at int, out, in Int)) {
		cases[name] = spanCase{types, func(k *Kernel, t Type, out, in Int) {
			for at := 0; at < span; at += k.VecBytes {
				step(k, t, at, out, in)
			}
		}}
	}
	for name := range strings.FieldsSeq(blockwise) {
		each(name, opCases[name].types, func(k *Kernel, t Type, at int, out, in Int) {
			withoutPayloads(opCases[name].run(k.Load(t, in.At(at)), k.Load(t, in.At(span+at)), in)).Store(out.At(at))
		})
	}
	each("Widen", opCases["Widen"].types, func(k *Kernel, t Type, at int, out, in Int) {
		v := k.Load(t, in.At(at))
		v.Widen().Store(out.At(2 * at))
		v.High().Widen().Store(out.At(2*at + k.VecBytes))
	})
	each("Narrow", opCases["Narrow"].types, func(k *Kernel, t Type, at int, out, in Int) {
		k.Load(t, in.At(at)).Narrow().StoreHalves(out.At(at/2), out.At(span+at/2))
	})
	each("Interleave", all, func(k *Kernel, t Type, at int, out, in Int) {
		first, second := k.Load(t, in.At(at)).Interleave(k.Load(t, in.At(span+at)))
		first.Store(out.At(2 * at))
		second.Store(out.At(2*at + k.VecBytes))
	})
	each("Deinterleave", all, func(k *Kernel, t Type, at int, out, in Int) {
		even, odd := k.Load(t, in.At(2*at)).Deinterleave(k.Load(t, in.At(2*at+k.VecBytes)))
		even.Store(out.At(at))
		odd.Store(out.At(span + at))
	})
	each("Halves", all, func(k *Kernel, t Type, at int, out, in Int) {
		half := k.VecBytes / 2
		a, b := k.LoadHalves(t, in.At(at+half), in.At(at)).SwapHalves(), k.Load(t, in.At(span+at))
		a.LowHalves(b).StoreHalves(out.At(at), out.At(span+at))
		a.HighHalves(b).StoreHalves(out.At(at+half), out.At(span+at+half))
	})
	each("Splats", all, func(k *Kernel, t Type, at int, out, in Int) {
		k.Broadcast(t, in.At(3)).Xor(k.LoadBlock(t, in.At(7))).Xor(k.LoadInt(U64, in.At(1)).Splat(t)).Store(out.At(at))
	})
	each("Lane", all, func(k *Kernel, t Type, at int, out, in Int) {
		v := k.Load(t, in.At(at))
		for i := range v.Lanes() {
			v.Lane(i).High().StoreFirst(out.At(at+i*t.Size()), 1)
		}
	})
	each("Reduce", words, func(k *Kernel, t Type, at int, out, in Int) {
		t = Unsigned(t.Size())
		k.Load(t, in.At(at)).Reduce(Vec.Add).High().Add(k.LoadFirst(t, out.At(0), 1)).StoreFirst(out.At(0), 1)
	})
	each("MaskBits", words, func(k *Kernel, t Type, at int, out, in Int) {
		a, b := k.Load(t, in.At(at)), k.Load(t, in.At(span+at))
		a.Gt(b).MaskBits().Shl(at/t.Size()).Or(k.LoadInt(U64, out.At(0))).Store(U64, out.At(0))
		k.If(a.Eq(b).Any(), func() { k.Int(1).Store(U8, out.At(8)) })
	})
	each("Parts", []Type{F32}, func(k *Kernel, t Type, at int, out, in Int) {
		for i, part := range k.Load(t, in.At(at)).Parts() {
			k.In256(func() { withoutPayloads(part.Reduce(Vec.Add)).Store(out.At(at + i*FixedBytes)) })
		}
	})
	return cases
}

func TestAVX512AgreesWithAVX2(t *testing.T) {
	family, calls, cases := NewFile("ops"), "", spanCases()
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		for _, lanes := range cases[name].types {
			calls += fmt.Sprintf("check(%q, ISA(256).%[1]s)\ncheck(%[1]q, ISA(512).%[1]s)\n", name+string(lanes))
			family.Func(name+string(lanes)+"(out, in []byte)", "is a test.", func(k *Kernel) {
				cases[name].run(k, lanes, k.Arg("out"), k.Arg("in"))
			}).AnyWidth()
		}
	}
	files, err := family.Generate("main")
	if err != nil {
		t.Fatal(err)
	}
	lines := program(t, files, tableOfISAs+"func main() {\n"+calls+"}\n")("amd64", avx512Launcher(t, "avx512vl"))
	if want := strings.Count(calls, "\n") + 1; len(lines) != want {
		t.Fatalf("got %d lines, want %d", len(lines), want)
	}
	for pair := range slices.Chunk(lines[:len(lines)-1], 2) {
		if pair[0] != pair[1] {
			t.Errorf("AVX2 gives %s, and AVX-512 %s", pair[0], pair[1])
		}
	}
}

func TestWhatDependsOnTheWidthIsRefused(t *testing.T) {
	for want, body := range map[string]func(k *Kernel){
		"order depends on the width": func(k *Kernel) { k.Zero(F32).Reduce(Vec.Add) },
		"past the end of its Table":  func(k *Kernel) { k.Load(I32, k.Table(make([]int32, 8))) },
		"Transpose in an AnyWidth":   func(k *Kernel) { Transpose(slices.Repeat([]Vec{k.Zero(F32)}, 8)) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "Wrong for AVX512") || !strings.Contains(got, want) {
					t.Errorf("got %s", got)
				}
			}()
			family := NewFile("wrong")
			family.Func("Wrong()", "is a test.", body).AnyWidth()
			_, _ = family.Generate("p")
		})
	}
}

func TestAKernelThatTakesAnIntNeedsATrial(t *testing.T) {
	for want, trials := range map[string][]Trial{"a Trial that gives n": nil, "not a parameter": {{"n": 1, "m": 1}}} {
		family := NewFile("untried")
		family.Func("Untried(n int)", "is a test.", func(*Kernel) {}).AnyWidth(trials...)
		if _, err := family.Generate("p"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v; want %q", err, want)
		}
	}
}

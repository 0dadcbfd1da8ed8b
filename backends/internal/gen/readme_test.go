package main

import (
	"bytes"
	"testing"

	"github.com/opkit/opkit/backends/internal/gen/gentest"
	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// The README's code is taken from these two families.

func squares(f *vm.File) {
	f.Func("SquareF32(dst, x []float32)", "sets dst to x².", func(k *vm.Kernel) {
		dst, x := k.Array(vm.F32, "dst"), k.Array(vm.F32, "x")
		k.Each(k.Len("dst"), 4, []vm.Array{dst, x}, func(s vm.Span) {
			v := s.Load(x)
			s.Store(dst, v.Mul(v))
		})
	}).AnyWidth()

	f.Func("SumSquaresF32(x []float32) (sum float32)", "returns the sum of x[i]².", func(k *vm.Kernel) {
		x, sum := k.Array(vm.F32, "x"), k.Zero(vm.F32).Var()
		k.Each(k.Len("x"), 4, []vm.Array{x}, func(s vm.Span) {
			v := s.Load(x)
			sum.Set(sum.AddMul(v, v))
		})
		k.SetFloatResult("sum", sum.Reduce(vm.Vec.Add))
	})
}

func byTarget(f *vm.File) {
	f.Func("ByTarget(x []float32) (sum float32)", "differs between the targets.", func(k *vm.Kernel) {
		p, a, b, acc := k.Arg("x"), k.Zero(vm.F32), k.Zero(vm.F32).Var(), k.Zero(vm.F32).Var()
		if k.X86 != nil {
			k.X86.VFMADD231PS(p.At(32).X86(), a.Y, acc.Y)
		} else {
			k.NEON.Word(0x4FA01000, "fmla v{D}.4s, v{n}.4s, v{m}.s[1]", acc.Q[0], b.Q[0], a.Q[0])
			k.NEON.Asm("FMOVQ.P 16(R{D}), F{d}", p.R, b.Q[0])
		}
		k.SetFloatResult("sum", acc.Reduce(vm.Vec.Add))
	})
}

func TestReadme(t *testing.T) {
	f := vm.NewFile("readme")
	squares(f)
	byTarget(f)
	files, err := f.Generate("simd")
	if err != nil {
		t.Fatal(err)
	}
	if amd64 := files["readme_amd64.s"]; !bytes.Contains(amd64, []byte("VFMADD231PS 32(")) {
		t.Errorf("got:\n%s", amd64)
	}
	gentest.CheckWords(t, files["readme_arm64.s"])
}

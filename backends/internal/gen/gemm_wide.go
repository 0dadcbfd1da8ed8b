package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

// On AVX-512 a panel's row is one vector, and a tile spans up to 4 panels: 24 of
// the 32 registers.
const widestTile = 4

func gemmWide(f *vm.File) {
	const gaps = "panels, cGap, fromGap, bGap, aheadGap int)"
	f.UseAVX512()
	f.Func("MulPanelsF32(c, from, a, b, ahead *float32, rows, depth, cStride, fromStride, aStride, bStride, aheadStep, "+gaps,
		`is MulPanelF32 for 1 to 4 panels at once, with the same bits. A gap
counts the elements from one panel to the next. It needs avx512f.`,
		func(k *vm.Kernel) { mulPanels(k, false) })
	f.Func("MulPanelsIndexedF32(c, from, a, b, ahead *float32, rowAt, depthAt []int32, cStride, fromStride, aheadStep, "+gaps,
		"is to MulPanelIndexedF32 as MulPanelsF32 is to MulPanelF32.",
		func(k *vm.Kernel) { mulPanels(k, true) })
}

func mulPanels(k *vm.Kernel, indexed bool) {
	for panels := widestTile; panels > 0; panels-- {
		k.If(k.Arg("panels").Eq(panels), func() {
			mulPanel(k, indexed, panels)
			k.Return()
		})
	}
}

// panelsOf is vectorsOf on AVX-512.
func (p panelProduct) panelsOf(matrix string) func(first vm.Mem) []vm.Mem {
	if p.wide == 1 {
		return func(first vm.Mem) []vm.Mem { return []vm.Mem{first} }
	}
	gap := p.k.Arg(matrix + "Gap").Mul(floatBytes)
	triple := gap
	if p.wide == widestTile {
		triple = gap.At(0).Index(gap, 2).Addr()
	}
	return func(first vm.Mem) []vm.Mem {
		return []vm.Mem{first, first.Index(gap, 1), first.Index(gap, 2), first.Index(triple, 1)}[:p.wide]
	}
}

// prefetchPanels loads its arguments each time, since an indexed tile leaves it one register.
func (p panelProduct) prefetchPanels() {
	k, at := p.k, p.ahead.At(0)
	k.Prefetch(at)
	if p.wide > 1 {
		gap := k.Arg("aheadGap")
		k.Prefetch(at.Index(gap, floatBytes))
		if p.wide > 2 {
			k.Prefetch(at.Index(gap, 2*floatBytes))
		}
		if p.wide > 3 {
			k.Prefetch(at.Index(gap.At(0).Index(gap, 2).Addr(), floatBytes))
		}
	}
	p.ahead.Inc(k.Arg("aheadStep"))
}

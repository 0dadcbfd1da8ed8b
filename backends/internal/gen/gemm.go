package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("gemm", gemm) }

// A panel is 16 columns of a matrix, and a tile is 6 rows of as many panels as the registers hold.
const (
	tileRows   = 6
	panelVecs  = 2
	panelBytes = panelVecs * vm.FixedBytes
	tileUnroll = 4
	floatBytes = 4
)

func gemm(f *vm.File) {
	const gaps = "panels, cGap, fromGap, bGap, aheadGap int)"
	f.Size("TilePanels", "is the most panels that MulPanelsF32 computes in one pass over a.", tilePanels)
	f.Func("MulPanelsF32(c, from, a, b, ahead *float32, rows, depth, cStride, fromStride, aStride, bStride, aheadStep, "+gaps,
		`sets c = from + a·b, where a is rows by depth and the others are panels, each 16
wide and a gap after the last. Each element is one chain of fused multiply-adds, in
the order of depth. Strides and gaps count elements, and from may be c. Meanwhile it
prefetches from ahead on, moving by aheadStep bytes for every 2 of depth in every tile.`,
		func(k *vm.Kernel) { mulPanels(k, false) }).AnyWidth(productTrials(func(rows int) vm.Trial {
		return vm.Trial{"rows": rows, "depth": 5, "aStride": 7, "bStride": 16}
	})...)
	f.Func("MulPanelsIndexedF32(c, from, a, b, ahead *float32, rowAt, depthAt []int32, cStride, fromStride, aheadStep, "+gaps,
		`is MulPanelsF32 for a dense b, and a matrix whose element i, p is
a[rowAt[i]+depthAt[p]].`,
		func(k *vm.Kernel) { mulPanels(k, true) }).AnyWidth(productTrials(func(rows int) vm.Trial {
		return vm.Trial{"rowAt": []int32{9, 0, 30, 4, 17, 22}[:rows], "depthAt": []int32{3, 1, 4, 11, 5}}
	})...)
	f.Func("PackPanelsF32(dst, src *float32, panels, depth, srcStride int)",
		"copies depth rows of 16*panels elements into dense panels, each 16 wide.", packPanels)
	f.Func("CopyRowsF32(dst, src *float32, rows, n, dstStride, srcStride int)", "copies rows of n elements.", copyRows)
	thinProducts(f)
}

// productTrials reaches every shape of tile.
func productTrials(with func(rows int) vm.Trial) (trials []vm.Trial) {
	for panels := 1; panels <= tilePanels(vm.AVX512); panels++ {
		for rows := 1; rows <= tileRows; rows++ {
			trial := vm.Trial{
				"c": 6 * 80, "from": 6 * 64, "a": 48, "b": 4 * 96, "ahead": 1, "cStride": 80, "fromStride": 64, "aheadStep": 0,
				"panels": panels, "cGap": 20, "fromGap": 16, "bGap": 96, "aheadGap": 0,
			}
			maps.Copy(trial, with(rows))
			trials = append(trials, trial)
		}
	}
	return trials
}

// A panelProduct emits the parts of one MulPanels kernel.
type panelProduct struct {
	k          *vm.Kernel
	indexed    bool
	panels     int
	row, ahead vm.Int
}

// tilePanels is the width of the largest tile: its sums, a row of b and a factor must fit.
func tilePanels(t vm.Target) int { return (t.Vecs - 1) / (tileRows + 1) / (panelBytes / t.VecBytes) }

func mulPanels(k *vm.Kernel, indexed bool) {
	for panels := tilePanels(k.Target); panels > 0; panels-- {
		next, done := k.NewLabel("strip"), k.NewLabel("done")
		k.Mark(next)
		k.GotoIf(k.Arg("panels").Lt(panels), done)
		mulStrip(k, indexed, panels)
		left := k.Arg("panels").Sub(panels)
		k.If(left.Eq(0), k.Return)
		k.SetArg("panels", left)
		for _, matrix := range []string{"c", "from", "b", "ahead"} {
			k.SetArg(matrix, k.Arg(matrix).Add(k.Arg(matrix+"Gap").Mul(panels*floatBytes)))
		}
		k.Goto(next)
		k.Mark(done)
	}
}

// mulStrip computes all the rows of a few panels.
func mulStrip(k *vm.Kernel, indexed bool, panels int) {
	p := panelProduct{k, indexed, panels, k.Int(0), k.Arg("ahead")}
	next := k.NewLabel("next")
	var tiles [tileRows + 1]vm.Label
	for height := range tiles {
		tiles[height] = k.NewLabel(fmt.Sprintf("rows%d_", height))
	}
	k.Mark(next)
	left := p.size("rows", "rowAt").Sub(p.row)
	// A short tile cannot hide the latency of a multiply-add, so the last two are made even.
	k.GotoIf(left.Gt(2*5), tiles[tileRows])
	k.GotoIf(left.Gt(2*4), tiles[5])
	k.GotoIf(left.Gt(tileRows), tiles[4])
	for height := range tileRows {
		k.GotoIf(left.Eq(height), tiles[height])
	}
	for height := tileRows; height > 0; height-- {
		k.Mark(tiles[height])
		p.tile(height)
		p.row.Inc(height)
		k.Goto(next)
	}
	k.Mark(tiles[0])
}

// size loads a size that is an argument, or the length of a table.
func (p panelProduct) size(arg, table string) vm.Int {
	if p.indexed {
		return p.k.Len(table)
	}
	return p.k.Arg(arg)
}

// rowsOf returns the address of the tile's first row in a matrix, and the stride in bytes.
func (p panelProduct) rowsOf(matrix string) (first, stride vm.Int) {
	stride = strideArg(p.k, matrix+"Stride")
	return p.k.Arg(matrix).Add(p.row.Mul(stride)), stride
}

func strideArg(k *vm.Kernel, name string) vm.Int { return k.Arg(name).Mul(floatBytes) }

// vectorsOf returns the addresses of the vectors across a row of a matrix, given
// that of the first.
func (p panelProduct) vectorsOf(matrix string) func(first vm.Mem) []vm.Mem {
	starts := p.panelsOf(matrix)
	return func(first vm.Mem) (vectors []vm.Mem) {
		for _, panel := range starts(first) {
			for offset := 0; offset < panelBytes; offset += p.k.VecBytes {
				vectors = append(vectors, panel.Offset(offset))
			}
		}
		return vectors
	}
}

// panelsOf is vectorsOf for the starts of the panels.
func (p panelProduct) panelsOf(matrix string) func(first vm.Mem) []vm.Mem {
	if p.panels == 1 {
		return func(first vm.Mem) []vm.Mem { return []vm.Mem{first} }
	}
	gap := p.k.Arg(matrix + "Gap").Mul(floatBytes)
	triple := gap
	if p.panels > 3 {
		triple = gap.At(0).Index(gap, 2).Addr()
	}
	return func(first vm.Mem) []vm.Mem {
		return []vm.Mem{first, first.Index(gap, 1), first.Index(gap, 2), first.Index(triple, 1)}[:p.panels]
	}
}

// prefetchPanels loads its arguments each time, since an indexed tile leaves it one register.
func (p panelProduct) prefetchPanels() {
	k, at, gap := p.k, p.ahead.At(0), p.k.Arg("aheadGap")
	k.Prefetch(at)
	for i := 1; i < min(p.panels, 3); i++ {
		k.Prefetch(at.Index(gap, i*floatBytes))
	}
	if p.panels > 3 {
		k.Prefetch(at.Index(gap.At(0).Index(gap, 2).Addr(), floatBytes))
	}
	p.ahead.Inc(k.Arg("aheadStep"))
}

func (p panelProduct) tile(height int) {
	k := p.k
	sums := make([][]vm.Vec, height)
	from, stride := p.rowsOf("from")
	across := p.vectorsOf("from")
	for i := range sums {
		for _, at := range across(from.At(0)) {
			sums[i] = append(sums[i], k.Load(vm.F32, at).Var())
		}
		from.Inc(stride)
	}
	below, stride := p.rowsOf("c")
	below.Inc(stride.Mul(height))
	across = p.vectorsOf("c")
	for range height {
		for panel := range slices.Chunk(across(below.At(0)), panelBytes/k.VecBytes) {
			k.Prefetch(panel[0])
		}
		below.Inc(stride)
	}
	if p.indexed {
		p.sumIndexed(sums)
	} else {
		p.sumStrided(sums)
	}
	c, stride := p.rowsOf("c")
	across = p.vectorsOf("c")
	for i := range sums {
		for j, at := range across(c.At(0)) {
			sums[i][j].Store(at)
		}
		c.Inc(stride)
	}
}

// eachStep walks the depth: step(u) for each of a few steps, and then advance.
func (p panelProduct) eachStep(step func(u int), advance func(steps int)) {
	left, prefetch := p.size("depth", "depthAt"), p.prefetchPanels
	if p.panels == 1 {
		aheadStep := p.k.Arg("aheadStep")
		prefetch = func() {
			p.k.Prefetch(p.ahead.At(0))
			p.ahead.Inc(aheadStep)
		}
	}
	p.k.Loop(left, tileUnroll, func() {
		for u := range tileUnroll {
			if u%2 == 0 {
				prefetch()
			}
			step(u)
		}
		advance(tileUnroll)
	})
	p.k.Loop(left, 1, func() {
		step(0)
		advance(1)
	})
}

func (p panelProduct) sumStrided(sums [][]vm.Vec) {
	k := p.k
	first, aStride := p.rowsOf("a")
	// x86 adds an index for nothing, so there one pointer serves three rows.
	perPointer := 1
	if k.X86 != nil {
		perPointer = 3
	}
	pointers := []vm.Int{first}
	for len(pointers)*perPointer < len(sums) {
		pointers = append(pointers, pointers[len(pointers)-1].Add(aStride.Mul(perPointer)))
	}
	b, bStride, across := k.Arg("b"), strideArg(k, "bStride"), p.vectorsOf("b")
	p.eachStep(func(u int) {
		addOuterProduct(sums, across(b.At(0)), func(i int) vm.Vec {
			at := pointers[i/perPointer].At(u * floatBytes)
			if i%perPointer > 0 {
				at = at.Index(aStride, i%perPointer)
			}
			return loadFactor(k, at)
		})
		b.Inc(bStride)
	}, func(steps int) {
		for _, pointer := range pointers {
			pointer.Inc(steps * floatBytes)
		}
	})
}

func (p panelProduct) sumIndexed(sums [][]vm.Vec) {
	k := p.k
	rows, a, rowAt := make([]vm.Int, len(sums)), k.Arg("a"), k.Arg("rowAt").At(0).Index(p.row, 4).Addr()
	for i := range rows {
		rows[i] = a.At(0).Index(k.LoadInt(vm.I32, rowAt.At(4*i)), floatBytes).Addr()
	}
	b, depthAt, across := k.Arg("b"), k.Arg("depthAt"), p.vectorsOf("b")
	p.eachStep(func(u int) {
		at := k.LoadInt(vm.I32, depthAt.At(4*u))
		addOuterProduct(sums, across(b.At(u*panelBytes)), func(i int) vm.Vec {
			if k.X86 != nil {
				return loadFactor(k, rows[i].At(0).Index(at, floatBytes))
			}
			v := k.NewVec(vm.F32)
			k.NEON.Word(0xBC607800, "ldr s{d}, [x{n}, x{m}, lsl #2]", v.Q[0], rows[i].R, at.R)
			return v
		})
	}, func(steps int) {
		b.Inc(steps * panelBytes)
		depthAt.Inc(4 * steps)
	})
}

// loadFactor reads an element for addOuterProduct: into every lane on AVX2, and
// into the first on NEON, which can multiply by a lane.
func loadFactor(k *vm.Kernel, at vm.Mem) vm.Vec {
	if k.X86 != nil {
		return k.Broadcast(vm.F32, at)
	}
	return k.LoadFirst(vm.F32, at, 1)
}

// addOuterProduct adds factor(i) times the vectors at b to each row i of sums.
func addOuterProduct(sums [][]vm.Vec, b []vm.Mem, factor func(i int) vm.Vec) {
	k := sums[0][0].Kernel()
	row := make([]vm.Vec, len(b))
	for j, at := range b {
		row[j] = k.Load(vm.F32, at)
	}
	for i := range sums {
		a := factor(i)
		for j, sum := range sums[i] {
			if k.X86 != nil {
				sum.Set(sum.AddMul(a, row[j]))
				continue
			}
			for h := range sum.Q {
				k.NEON.Word(0x4F801000, "fmla v{D}.4s, v{n}.4s, v{m}.s[0]", sum.Q[h], row[j].Q[h], a.Q[0])
			}
		}
	}
}

func packPanels(k *vm.Kernel) {
	const band = 4 // rows copied together, so that the writes to a panel are adjacent
	dst, src, left := k.Arg("dst"), k.Arg("src"), k.Arg("depth")
	srcStride, panelStride := strideArg(k, "srcStride"), left.Mul(panelBytes)
	lookahead := srcStride.Mul(2 * band)
	for _, rows := range []int{band, 1} {
		k.Loop(left, rows, func() {
			to, column := k.Int(dst), k.Int(src)
			k.Loop(k.Arg("panels"), 1, func() {
				from := k.Int(column)
				for i := range rows {
					k.Prefetch(from.At(0).Index(lookahead, 1))
					for offset := 0; offset < panelBytes; offset += vm.FixedBytes {
						k.Load(vm.F32, from.At(offset)).Store(to.At(i*panelBytes + offset))
					}
					from.Inc(srcStride)
				}
				to.Inc(panelStride)
				column.Inc(panelBytes)
			})
			dst.Inc(rows * panelBytes)
			src.Inc(srcStride.Mul(rows))
		})
	}
}

func copyRows(k *vm.Kernel) {
	dst, src, n := k.Arg("dst"), k.Arg("src"), k.Arg("n")
	dstStride, srcStride := strideArg(k, "dstStride"), strideArg(k, "srcStride")
	k.Loop(k.Arg("rows"), 1, func() {
		to, from := floatsAt(k, dst), floatsAt(k, src)
		k.Each(n, 4, []vm.Array{to, from}, func(s vm.Span) { s.Store(to, s.Load(from)) })
		dst.Inc(dstStride)
		src.Inc(srcStride)
	})
}

// floatsAt returns a cursor that starts at p, and leaves p as it is.
func floatsAt(k *vm.Kernel, p vm.Int) vm.Array { return vm.Array{Ptr: k.Int(p), Type: vm.F32} }

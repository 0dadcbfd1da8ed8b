package main

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("gemm", gemm) }

// A panel is 64 bytes of each row of a matrix, and a tile is 6 rows of as many panels as the registers hold.
const (
	tileRows   = 6
	panelVecs  = 2
	panelBytes = panelVecs * vm.FixedBytes
	tileUnroll = 4
	floatBytes = 4
)

func gemm(f *vm.File) {
	const sizes = "rows, depth, cStride, fromStride, aStride, bStride, aheadStep, panels, cGap, fromGap, bGap, aheadGap int"
	f.Size("TilePanels", "is the most panels that MulPanels computes in one pass over a.", tilePanels)
	for _, d := range []dtype{f32, f64} {
		f.Func(fmt.Sprintf("MulPanels%s(c, from, a, b, ahead *%s, %s)", d.suffix(), d.name, sizes),
			`sets c = from + a·b, where a is rows by depth and the others are panels, each 64 bytes
wide and a gap after the last. Each element is one chain of fused multiply-adds, in
the order of depth. Strides and gaps count elements, and from may be c. Meanwhile it
prefetches from ahead on, moving by aheadStep bytes for every 2 of depth in every tile.`,
			func(k *vm.Kernel) { mulPanels(k, d.lanes) }).AnyWidth(productTrials()...)
	}
	for _, d := range floatDTypes {
		matrixMoves(f, d)
		thinProducts(f, d)
	}
}

// productTrials reaches every shape of tile.
func productTrials() (trials []vm.Trial) {
	for panels := 1; panels <= tilePanels(vm.AVX512); panels++ {
		for rows := 1; rows <= tileRows; rows++ {
			trials = append(trials, vm.Trial{
				"c": 6 * 80, "from": 6 * 64, "a": 48, "b": 4 * 96, "ahead": 1, "cStride": 80, "fromStride": 64, "aheadStep": 0,
				"panels": panels, "cGap": 20, "fromGap": 16, "bGap": 96, "aheadGap": 0, "rows": rows, "depth": 5, "aStride": 7, "bStride": 16,
			})
		}
	}
	return trials
}

// A panelProduct emits the parts of one MulPanels kernel.
type panelProduct struct {
	k          *vm.Kernel
	t          vm.Type
	panels     int
	row, ahead vm.Int
}

// tilePanels is the width of the largest tile: its sums, a row of b and a factor must fit.
func tilePanels(t vm.Target) int { return (t.Vecs - 1) / (tileRows + 1) / (panelBytes / t.VecBytes) }

func mulPanels(k *vm.Kernel, t vm.Type) {
	for panels := tilePanels(k.Target); panels > 0; panels-- {
		next, done := k.NewLabel("strip"), k.NewLabel("done")
		k.Mark(next)
		k.GotoIf(k.Arg("panels").Lt(panels), done)
		mulStrip(k, t, panels)
		left := k.Arg("panels").Sub(panels)
		k.If(left.Eq(0), k.Return)
		k.SetArg("panels", left)
		for _, matrix := range []string{"c", "from", "b", "ahead"} {
			k.SetArg(matrix, k.Arg(matrix).Add(k.Arg(matrix+"Gap").Mul(panels*t.Size())))
		}
		k.Goto(next)
		k.Mark(done)
	}
}

// mulStrip computes all the rows of a few panels.
func mulStrip(k *vm.Kernel, t vm.Type, panels int) {
	p := panelProduct{k, t, panels, k.Int(0), k.Arg("ahead")}
	next := k.NewLabel("next")
	var tiles [tileRows + 1]vm.Label
	for height := range tiles {
		tiles[height] = k.NewLabel(fmt.Sprintf("rows%d_", height))
	}
	k.Mark(next)
	left := k.Arg("rows").Sub(p.row)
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

// rowsOf returns the address of the tile's first row in a matrix, and the stride in bytes.
func (p panelProduct) rowsOf(matrix string) (first, stride vm.Int) {
	stride = p.bytesOf(matrix + "Stride")
	return p.k.Arg(matrix).Add(p.row.Mul(stride)), stride
}

func (p panelProduct) bytesOf(arg string) vm.Int { return p.k.Arg(arg).Mul(p.t.Size()) }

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
	return spaced(p.bytesOf(matrix+"Gap"), p.panels)
}

// spaced returns up to four addresses that are gap bytes apart, given the first.
func spaced(gap vm.Int, count int) func(first vm.Mem) []vm.Mem {
	triple := gap
	if count > 3 {
		triple = gap.At(0).Index(gap, 2).Addr()
	}
	return func(first vm.Mem) []vm.Mem {
		return []vm.Mem{first, first.Index(gap, 1), first.Index(gap, 2), first.Index(triple, 1)}[:count]
	}
}

func (p panelProduct) tile(height int) {
	k := p.k
	sums := make([][]vm.Vec, height)
	from, stride := p.rowsOf("from")
	across := p.vectorsOf("from")
	for i := range sums {
		for _, at := range across(from.At(0)) {
			sums[i] = append(sums[i], k.Load(p.t, at).Var())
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
	p.sum(sums)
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
	left, aheadStep, across := p.k.Arg("depth"), p.k.Arg("aheadStep"), p.panelsOf("ahead")
	p.k.Loop(left, tileUnroll, func() {
		for u := range tileUnroll {
			if u%2 == 0 {
				for _, at := range across(p.ahead.At(0)) {
					p.k.Prefetch(at)
				}
				p.ahead.Inc(aheadStep)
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

func (p panelProduct) sum(sums [][]vm.Vec) {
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
	b, bStride, across := k.Arg("b"), p.bytesOf("bStride"), p.vectorsOf("b")
	p.eachStep(func(u int) {
		addOuterProduct(sums, across(b.At(0)), func(i int) vm.Vec {
			at := pointers[i/perPointer].At(u * p.t.Size())
			if i%perPointer > 0 {
				at = at.Index(aStride, i%perPointer)
			}
			return loadFactorOf(k, p.t, at)
		})
		b.Inc(bStride)
	}, func(steps int) {
		for _, pointer := range pointers {
			pointer.Inc(steps * p.t.Size())
		}
	})
}

// loadFactor reads an element for addOuterProduct: into every lane on AVX2, and
// into the first on NEON, which can multiply by a lane.
func loadFactor(k *vm.Kernel, at vm.Mem) vm.Vec { return loadFactorOf(k, vm.F32, at) }

func loadFactorOf(k *vm.Kernel, t vm.Type, at vm.Mem) vm.Vec {
	if k.X86 != nil {
		return k.Broadcast(t, at)
	}
	return k.LoadFirst(t, at, 1)
}

// addOuterProduct adds factor(i) times the vectors at b to each row i of sums.
func addOuterProduct(sums [][]vm.Vec, b []vm.Mem, factor func(i int) vm.Vec) {
	k := sums[0][0].Kernel()
	row := make([]vm.Vec, len(b))
	for j, at := range b {
		row[j] = k.Load(sums[0][0].Type, at)
	}
	for i := range sums {
		a := factor(i)
		for j, sum := range sums[i] {
			addByFactor(sum, a, row[j])
		}
	}
}

// addByFactor adds v times a factor from loadFactor to a variable.
func addByFactor(sum, factor, v vm.Vec) {
	k := sum.Kernel()
	if k.X86 != nil {
		sum.Set(sum.AddMul(factor, v))
		return
	}
	encoding, text := uint32(0x4F801000), "fmla v{D}.4s, v{n}.4s, v{m}.s[0]"
	if sum.Type == vm.F64 {
		encoding, text = 0x4FC01000, "fmla v{D}.2d, v{n}.2d, v{m}.d[0]"
	}
	for h := range sum.Q {
		k.NEON.Word(encoding, text, sum.Q[h], v.Q[h], factor.Q[0])
	}
}

// floatsAt returns a cursor that starts at p, and leaves p as it is.
func floatsAt(k *vm.Kernel, p vm.Int) vm.Array { return vm.Array{Ptr: k.Int(p), Type: vm.F32} }

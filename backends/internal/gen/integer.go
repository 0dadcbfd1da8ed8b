package main

import (
	"fmt"
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("integer", integerProducts) }

// A quad is four bytes that are neighbours along the depth, and a step is a quad for each of a panel's 16 columns.
const (
	quadBytes     = 4
	quadStepBytes = 16 * quadBytes
	quadTileRows  = 6
)

func integerProducts(f *vm.File) {
	const params = "(c, from *int32, a *uint8, b *int8, rowAt, depthAt []int32, cStride, fromStride, panels, bGap, aheadStep int)"
	onArm := func(yes, no int) func(vm.Target) int {
		return func(t vm.Target) int {
			if t == vm.NEON {
				return yes
			}
			return no
		}
	}
	f.Size("QuadPanels", "is the most panels that MulQuads and its kin compute in one pass over a.", quadPanels)
	f.Size("QuadLowest", "is the lowest element of a in MulQuads: 0 if it is read as uint8, and -128 if as int8.", onArm(-128, 0))
	f.Size("QuadLimit", "is the most, in size, that the first or the last two bytes of a quad of b may add up to in MulQuads.", onArm(255, 128))

	quads := byteProduct{addQuads, 1, quadStepBytes, 0}
	f.Func("MulQuads"+params, `sets c = from + a·b, in panels of 16 columns. For each step p, row i takes the four
bytes at a[rowAt[i]+depthAt[p]], and a panel of b has four for each column. It is exact
within QuadLimit. The panels of b are bGap bytes apart, and those of c and from adjacent.
It prefetches what follows the panels of b, moving by aheadStep bytes every two steps.`, quads.emit).AnyWidth(quadTrials()...)
	f.Func("MulQuadsDot"+params, "is MulQuads with no limit on b.", quads.emit).NeedsDot()
	f.Func("MulWideQuads"+params, "is MulQuads with no limit, where a holds int16 and b is from WidenQuads.",
		byteProduct{addWideQuads, 2, 2 * quadStepBytes, 0}.emit).AnyWidth(quadTrials()...)
	f.Func("MulChannels"+params, `is MulQuads for depthwise filters. In each step column j takes the uint8 at
a[rowAt[i]+depthAt[p]+j], and a panel of b has an int32 for each column, which fits an int16.`,
		byteProduct{addChannels, 1, quadStepBytes, 16}.emit).AnyWidth(quadTrials()...)

	f.Func("AddSparseQuads(c *int32, a *uint8, b *int8, rowAt, depthAt, steps []int32, cStride int)",
		"is MulQuads for half a panel and only the steps that are listed, and adds to c.", addSparseQuads)
	f.Func("FindSparseQuads(dst *int32, b *int8, first, steps int, limit int16) (count int)",
		"lists the steps of half a panel that have a pair of bytes beyond limit. It numbers them from first on.", findSparseQuads)
	f.Func("WidenQuads(dst, src *int8, steps int)", "doubles the size of a panel, for MulWideQuads.", widenQuads).AnyWidth(vm.Trial{"steps": 3})
	f.Func("PackQuads(dst *int8, src *uint8, steps, srcStride, dstGap int, flip uint8)",
		"makes two panels, dstGap apart, of 4*steps rows of 32 bytes, each xor flip.", packQuads)
	f.Func("AddOuterI32(c *int32, down, across []int32, cStride int)", "adds down[i]*across[j] to c[i][j].", addOuter).
		AnyWidth(vm.Trial{"down": 3, "across": 63, "cStride": 64})
	thinByteProducts(f)
}

func quadPanels(t vm.Target) int {
	return (t.Vecs - 2) / (quadTileRows + 1) / (quadStepBytes / t.VecBytes)
}

func quadTrials() (trials []vm.Trial) {
	for panels := 1; panels <= quadPanels(vm.AVX512); panels++ {
		for rows := 1; rows <= quadTileRows; rows++ {
			trials = append(trials, vm.Trial{
				"c": 6 * 80, "from": 6 * 64, "a": 128, "b": 4 * 384, "cStride": 80, "fromStride": 64, "panels": panels, "bGap": 384, "aheadStep": 0,
				"rowAt": []int32{9, 0, 30, 4, 17, 22}[:rows], "depthAt": []int32{3, 11, 5},
			})
		}
	}
	return trials
}

// A byteProduct is a kind of tile of int32 sums.
type byteProduct struct {
	// step adds to each row of sums, given where its elements of a are, and the vectors of b.
	step      func(sums [][]vm.Vec, a func(row int) vm.Mem, b []vm.Mem)
	aSize     int // of an element
	stepBytes int // in a panel of b
	aGap      int // bytes of a from one panel to the next
}

func (p byteProduct) emit(k *vm.Kernel) {
	for panels := quadPanels(k.Target); panels > 0; panels-- {
		next, done := k.NewLabel("strip"), k.NewLabel("done")
		k.Mark(next)
		k.GotoIf(k.Arg("panels").Lt(panels), done)
		ahead := k.Arg("b").Add(k.Arg("bGap").Mul(panels))
		eachRowTile(k, func(row vm.Int, height int) { p.tile(k, row, ahead, height, panels) })
		left := k.Arg("panels").Sub(panels)
		k.If(left.Eq(0), k.Return)
		k.SetArg("panels", left)
		k.SetArg("b", k.Arg("b").Add(k.Arg("bGap").Mul(panels)))
		k.SetArg("a", k.Arg("a").Add(panels*p.aGap))
		for _, sums := range []string{"c", "from"} {
			k.SetArg(sums, k.Arg(sums).Add(panels*quadStepBytes))
		}
		k.Goto(next)
		k.Mark(done)
	}
}

// eachRowTile covers the rows of rowAt. The last two tiles are made even, since a short one is slow.
func eachRowTile(k *vm.Kernel, tile func(row vm.Int, height int)) {
	row, next := k.Int(0), k.NewLabel("next")
	var tiles [quadTileRows + 1]vm.Label
	for height := range tiles {
		tiles[height] = k.NewLabel(fmt.Sprintf("rows%d_", height))
	}
	k.Mark(next)
	left := k.Len("rowAt").Sub(row)
	k.GotoIf(left.Gt(2*4), tiles[quadTileRows])
	k.GotoIf(left.Gt(quadTileRows), tiles[4])
	for height := range quadTileRows {
		k.GotoIf(left.Eq(height), tiles[height])
	}
	for height := quadTileRows; height > 0; height-- {
		k.Mark(tiles[height])
		tile(row, height)
		row.Inc(height)
		k.Goto(next)
	}
	k.Mark(tiles[0])
}

// eachSum visits the addresses of a tile's vectors in a matrix of int32.
func eachSum(k *vm.Kernel, matrix string, row vm.Int, height, vecs int, visit func(i, j int, at vm.Mem)) {
	stride := k.Arg(matrix + "Stride").Mul(4)
	first := k.Arg(matrix).Add(row.Mul(stride))
	for i := range height {
		for j := range vecs {
			visit(i, j, first.At(j*k.VecBytes))
		}
		first.Inc(stride)
	}
}

// sumTile starts a tile from a matrix, has add work on it, and stores it in c.
func sumTile(k *vm.Kernel, from string, row vm.Int, height, vecs, aSize int, add func(sums [][]vm.Vec, rows []vm.Int)) {
	sums, rows := make([][]vm.Vec, height), make([]vm.Int, height)
	eachSum(k, from, row, height, vecs, func(i, _ int, at vm.Mem) { sums[i] = append(sums[i], k.Load(vm.I32, at).Var()) })
	a, rowAt := k.Arg("a"), k.Arg("rowAt").At(0).Index(row, 4).Addr()
	for i := range rows {
		rows[i] = a.At(0).Index(k.LoadInt(vm.I32, rowAt.At(4*i)), aSize).Addr()
	}
	add(sums, rows)
	eachSum(k, "c", row, height, vecs, func(i, j int, at vm.Mem) { sums[i][j].Store(at) })
}

func (p byteProduct) tile(k *vm.Kernel, row, ahead vm.Int, height, panels int) {
	sumTile(k, "from", row, height, panels*quadStepBytes/k.VecBytes, p.aSize, func(sums [][]vm.Vec, rows []vm.Int) {
		b, depthAt, left := k.Arg("b"), k.Arg("depthAt"), k.Len("depthAt")
		starts := []vm.Mem{b.At(0)}
		if panels > 1 {
			gap := k.Arg("bGap")
			starts = append(starts, b.At(0).Index(gap, 1), b.At(0).Index(gap, 2), b.At(0).Index(gap.Mul(3), 1))[:panels]
		}
		for _, unroll := range []int{2, 1} {
			k.Loop(left, unroll, func() {
				k.Prefetch(ahead.At(0))
				ahead.Inc(k.Arg("aheadStep"))
				for u := range unroll {
					var vectors []vm.Mem
					for _, start := range starts {
						for offset := 0; offset < quadStepBytes; offset += k.VecBytes {
							vectors = append(vectors, start.Offset(u*p.stepBytes+offset))
						}
					}
					at := k.LoadInt(vm.I32, depthAt.At(4*u))
					p.step(sums, func(i int) vm.Mem { return rows[i].At(0).Index(at, p.aSize) }, vectors)
				}
				b.Inc(unroll * p.stepBytes)
				depthAt.Inc(unroll * 4)
			})
		}
	})
}

func addSparseQuads(k *vm.Kernel) {
	eachRowTile(k, func(row vm.Int, height int) {
		sumTile(k, "c", row, height, 1, 1, func(sums [][]vm.Vec, rows []vm.Int) {
			b, depthAt, steps := k.Arg("b"), k.Arg("depthAt"), k.Arg("steps")
			k.Loop(k.Len("steps"), 1, func() {
				at := k.LoadInt(vm.I32, depthAt.At(0).Index(k.LoadInt(vm.I32, steps.At(0)), 4))
				addQuads(sums, func(i int) vm.Mem { return rows[i].At(0).Index(at, 1) }, []vm.Mem{b.At(0)})
				b.Inc(k.VecBytes)
				steps.Inc(4)
			})
		})
	})
}

func findSparseQuads(k *vm.Kernel) {
	dst, b, step, count, limit := k.Arg("dst"), k.Arg("b"), k.Arg("first"), k.Int(0), k.SplatArg("limit")
	k.Loop(k.Arg("steps"), 1, func() {
		pairs := k.Load(vm.I16, b.At(0))
		sums := pairs.Shr(8).Add(pairs.Shl(8).Shr(8))
		k.If(sums.Max(sums.Neg()).Gt(limit).Any(), func() {
			step.Store(vm.I32, dst.At(0).Index(count, 4))
			count.Inc(1)
		})
		b.Inc(quadStepBytes)
		step.Inc(1)
	})
	k.SetResult("count", count)
}

func loadEach(k *vm.Kernel, t vm.Type, addresses []vm.Mem, offset int) (vectors []vm.Vec) {
	for _, at := range addresses {
		vectors = append(vectors, k.Load(t, at.Offset(offset)))
	}
	return vectors
}

// addPairs adds to each lane of sum the two products of the int16 in that lane of a and b, on x86.
func addPairs(sum, a, b vm.Vec) {
	pairs := sum.Kernel().NewVec(vm.I32)
	sum.Kernel().X86.VPMADDWD(a.Y, b.Y, pairs.Y)
	sum.Set(sum.Add(pairs))
}

// addQuads adds neighbouring products in 16 bits, unless it has the dot product. That is where QuadLimit comes from.
func addQuads(sums [][]vm.Vec, a func(int) vm.Mem, b []vm.Mem) {
	k := sums[0][0].Kernel()
	weights := loadEach(k, vm.I8, b, 0)
	var ones vm.Vec
	if k.X86 != nil && !k.HasDot {
		ones = k.Const(vm.I16, 1)
	}
	for i := range sums {
		var quad vm.Vec
		for j, sum := range sums[i] {
			if j == 0 || k.Target == vm.AVX2 { // which has no register to keep it in
				quad = k.Broadcast(vm.U32, a(i)).As(k.DotType())
			}
			switch {
			case k.HasDot:
				sum.Set(sum.AddDot(quad, weights[j]))
			case k.X86 != nil:
				pairs := k.NewVec(vm.I16)
				k.X86.VPMADDUBSW(weights[j].Y, quad.Y, pairs.Y)
				addPairs(sum, pairs, ones)
			default:
				for h := range sum.Q {
					low, high := k.NEON.Vector(), k.NEON.Vector()
					k.NEON.Word(0x0E20C000, "smull v{d}.8h, v{n}.8b, v{m}.8b", low, weights[j].Q[h], quad.Q[0])
					k.NEON.Word(0x4E20C000, "smull2 v{d}.8h, v{n}.16b, v{m}.16b", high, weights[j].Q[h], quad.Q[0])
					k.NEON.Word(0x4E60BC00, "addp v{d}.8h, v{n}.8h, v{m}.8h", low, low, high)
					k.NEON.Word(0x4E606800, "sadalp v{D}.4s, v{n}.8h", sum.Q[h], low)
				}
			}
		}
	}
}

func addWideQuads(sums [][]vm.Vec, a func(int) vm.Mem, b []vm.Mem) {
	k := sums[0][0].Kernel()
	for pair := range 2 {
		weights := loadEach(k, vm.I16, b, pair*quadStepBytes)
		for i := range sums {
			at := a(i).Offset(4 * pair)
			if k.X86 != nil {
				both := k.Broadcast(vm.U32, at)
				for j, sum := range sums[i] {
					addPairs(sum, both, weights[j])
				}
				continue
			}
			first, second := k.Broadcast(vm.I16, at), k.Broadcast(vm.I16, at.Offset(2))
			for j, sum := range sums[i] {
				sum.Halves(0x0E608000, "smlal v{D}.4s, v{n}.4h, v{m}.4h", weights[j], first)
				sum.Halves(0x4E608000, "smlal2 v{D}.4s, v{n}.8h, v{m}.8h", weights[j], second)
			}
		}
	}
}

// widenQuads gives each step as two, of the first and the last two bytes of each quad. On x86 a column's
// two are adjacent, and on NEON a block has the first of four columns and then the second.
func widenQuads(k *vm.Kernel) {
	const zero, lookahead = 0x80, 2048
	var picks [2]vm.Vec
	for pair := range picks {
		order := slices.Repeat([]byte{zero}, 16)
		for lane := range 8 {
			column, depth := lane/2, lane%2
			if k.NEON != nil {
				column, depth = lane%4, lane/4
			}
			order[2*lane+1] = byte(quadBytes*column + 2*pair + depth)
		}
		picks[pair] = k.LoadBlock(vm.U8, k.Table(order))
	}
	dst, src := k.Arg("dst"), k.Arg("src")
	k.Loop(k.Arg("steps"), 1, func() {
		k.Prefetch(src.At(lookahead))
		for offset := 0; offset < quadStepBytes; offset += k.VecBytes {
			quads := k.Load(vm.I16, src.At(offset))
			for pair, order := range picks {
				quads.Shuffle(order).Shr(8).Store(dst.At(pair*quadStepBytes + offset))
			}
		}
		src.Inc(quadStepBytes)
		dst.Inc(2 * quadStepBytes)
	})
}

func addChannels(sums [][]vm.Vec, a func(int) vm.Mem, b []vm.Mem) {
	k := sums[0][0].Kernel()
	weights := loadEach(k, vm.I32, b, 0)
	for i := range sums {
		for j, sum := range sums[i] {
			addSmallProduct(sum, k.LoadBytes(vm.U8, a(i).Offset(j*k.Lanes(vm.I32))), weights[j])
		}
	}
}

// addSmallProduct adds a*b to sum, for I32 lanes that fit an int16. On x86 the high half of one of them must be 0.
func addSmallProduct(sum, a, b vm.Vec) {
	if sum.Kernel().X86 != nil {
		addPairs(sum, a, b)
	} else {
		sum.Halves(0x4EA09400, "mla v{D}.4s, v{n}.4s, v{m}.4s", a, b)
	}
}

func packQuads(k *vm.Kernel) {
	first, src, stride, flip := k.Arg("dst"), k.Arg("src"), k.Arg("srcStride"), k.SplatArg("flip")
	second, lookahead := first.Add(k.Arg("dstGap")), stride.Mul(16)
	k.Loop(k.Arg("steps"), 1, func() {
		rows := make([]vm.Vec, quadBytes)
		for i := range rows {
			k.Prefetch(src.At(0).Index(lookahead, 1))
			rows[i] = k.Load(vm.U8, src.At(0)).Xor(flip)
			src.Inc(stride)
		}
		quads := vm.ZipRounds(rows)
		for i := range 2 {
			quads[2*i].LowHalves(quads[2*i+1]).Store(first.At(i * vm.FixedBytes))
			quads[2*i].HighHalves(quads[2*i+1]).Store(second.At(i * vm.FixedBytes))
		}
		first.Inc(quadStepBytes)
		second.Inc(quadStepBytes)
	})
}

func addOuter(k *vm.Kernel) {
	row, down := k.Arg("c"), k.Arg("down")
	k.Loop(k.Len("down"), 1, func() {
		c, across, factor := vm.Array{Ptr: k.Int(row), Type: vm.I32}, k.Array(vm.I32, "across"), k.Broadcast(vm.I32, down.At(0))
		k.Each(k.Len("across"), 2, []vm.Array{c, across}, func(s vm.Span) { s.Store(c, s.Load(c).Add(s.Load(across).Mul(factor))) })
		row.Inc(k.Arg("cStride").Mul(4))
		down.Inc(4)
	})
}

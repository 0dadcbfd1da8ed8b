package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("transpose", transposes) }

const (
	halfBytes = vm.FixedBytes / 2
	lineBytes = 64
	maxWays   = 7 // beyond this, Regroup's ways² shuffles lose to tiles
)

func transposes(f *vm.File) {
	doc := "transposes a matrix of rows by cols elements of 1, 2, 4, 8 or 16\n" +
		"bytes. Strides are in bytes, and each side is at least 16 bytes long."
	f.Func("Transpose(dst, src []byte, dstStride, srcStride, rows, cols, size int)", doc, func(k *vm.Kernel) {
		for size := 1; size <= halfBytes; size *= 2 {
			k.If(k.Arg("size").Eq(size), func() {
				// A tile as tall as a cache line writes each line in one go.
				for _, height := range []int{lineBytes, vm.FixedBytes, halfBytes} {
					k.If(k.Arg("rows").Ge(height/size), func() {
						transposeTiles(k, size, height/size)
						k.Return()
					})
				}
			})
		}
	})
	streamTranspose(f)
	regroup(f)
	copyRuns(f)
}

// tiles calls body at 0, step, 2*step and so on up to total-step. The last tile
// may overlap the one before it.
func tiles(k *vm.Kernel, total vm.Int, step int, body func(at vm.Int)) {
	at, last := k.Int(-step), total.Sub(step)
	k.DoWhile(at.Lt(last), func() {
		at.Inc(step)
		k.If(at.Gt(last), func() { at.Set(last) })
		body(at)
	})
}

// transposeTiles covers the matrix with tiles 16 bytes wide.
func transposeTiles(k *vm.Kernel, size, height int) {
	side := halfBytes / size
	srcStride, dstStride := k.Arg("srcStride"), k.Arg("dstStride")
	tiles(k, k.Arg("rows"), height, func(row vm.Int) {
		src, dst := k.Arg("src").Add(row.Mul(srcStride)), k.Arg("dst").Add(row.Mul(size))
		tiles(k, k.Arg("cols"), side, func(col vm.Int) {
			from, to := src.Add(col.Mul(size)), dst.Add(col.Mul(dstStride))
			for done := 0; done < height; done += 2 * side {
				tile := tile{k, size, min(2*side, height), srcStride, dstStride, false}
				tile.transpose(from, to.At(done*size))
			}
		})
	})
}

func streamTranspose(f *vm.File) {
	const decl = "StreamTranspose(dst, src []byte, ahead *byte, dstStride, srcStride, aheadStride, rows, cols, size int)"
	doc := `is Transpose for elements of 4 bytes or more, where each row of dst is
whole, aligned cache lines. It writes them past the caches, a few rows at a time,
and meanwhile prefetches a matrix of the same shape from ahead.`
	f.Func(decl, doc, func(k *vm.Kernel) {
		for size := 4; size <= halfBytes; size *= 2 {
			k.If(k.Arg("size").Eq(size), func() { streamStrips(k, size) })
		}
	})
}

// streamStrips covers the matrix with strips 16 bytes wide.
func streamStrips(k *vm.Kernel, size int) {
	side := halfBytes / size
	t := tile{k, size, 2 * side, k.Arg("srcStride"), k.Arg("dstStride"), true}
	aheadRow, aheadAt := k.Arg("ahead"), k.Int(0)
	tiles(k, k.Arg("cols"), side, func(col vm.Int) {
		src, dst := k.Arg("src").Add(col.Mul(size)), k.Arg("dst").Add(col.Mul(t.dstStride))
		k.Loop(k.Arg("rows"), lineBytes/size, func() {
			for line := range side {
				k.PrefetchFar(aheadRow.At(line*lineBytes).Index(aheadAt, 1))
			}
			aheadAt.Inc(side * lineBytes)
			k.If(aheadAt.Ge(k.Arg("cols").Mul(size)), func() {
				aheadRow.Inc(k.Arg("aheadStride"))
				aheadAt.Set(0)
			})
			t.transpose(src, dst.At(0))
			t.transpose(src, dst.At(vm.FixedBytes))
			dst.Inc(lineBytes)
		})
	})
}

// A tile is one square of 16 bytes a side, or two, one above the other.
type tile struct {
	k                    *vm.Kernel
	size, height         int
	srcStride, dstStride vm.Int
	stream               bool
}

// transpose moves the tile, and advances src to the row below it.
func (t tile) transpose(src vm.Int, dst vm.Mem) {
	k, side := t.k, halfBytes/t.size
	lanes, below := vm.Unsigned(min(t.size, 8)), t.srcStride.Mul(side)
	load := func(p vm.Int) vm.Vec {
		if t.height == side {
			return k.LoadFirst(lanes, p.At(0), k.Lanes(lanes)/2)
		}
		return k.LoadHalves(lanes, p.At(0), p.At(0).Index(below, 1))
	}
	to := dst.Addr()
	store := func(columns []vm.Vec) {
		for _, v := range columns {
			if t.stream {
				v.StoreStream(to.At(0))
			} else {
				v.As(vm.U8).StoreFirst(to.At(0), t.height*t.size)
			}
			to.Inc(t.dstStride)
		}
	}
	if t.size > 1 {
		rows := make([]vm.Vec, side)
		for i := range rows {
			rows[i] = load(src)
			src.Inc(t.srcStride)
		}
		store(vm.ZipRounds(rows))
		src.Inc(below)
		return
	}
	// Sixteen rows of bytes do not fit in the registers: go eight columns at a time.
	for _, zip := range []func(a, b vm.Vec) vm.Vec{vm.Vec.ZipLow, vm.Vec.ZipHigh} {
		pairs, upper := make([]vm.Vec, side/2), k.Int(src)
		for i := range pairs {
			pairs[i] = zip(load(upper), load(upper.At(0).Index(t.srcStride, side/2).Addr()))
			upper.Inc(t.srcStride)
		}
		store(vm.ZipRounds(pairs))
	}
	src.Inc(below.Shl(1))
}

func regroup(f *vm.File) {
	const decl = "Regroup(dst, src, table []byte, ways, steps, dstWay, dstStep, srcWay, srcStep int)"
	doc := fmt.Sprintf(`permutes bytes among 2 to %d pieces of 16, an even number of times.
Piece i of step s is at s*srcStep + i*srcWay in src, and likewise in dst. The
16 bytes of table at 16*(j*ways+i) say which byte of piece i goes to each byte
of piece j, or are 0x80 for none.`, maxWays)
	f.Func(decl, doc, func(k *vm.Kernel) {
		dst, src, table, steps := k.Arg("dst"), k.Arg("src"), k.Arg("table"), k.Arg("steps")
		dstWay, dstStep, srcWay, srcStep := k.Arg("dstWay"), k.Arg("dstStep"), k.Arg("srcWay"), k.Arg("srcStep")
		for ways := 2; ways <= maxWays; ways++ {
			k.If(k.Arg("ways").Eq(ways), func() {
				k.Loop(steps, 2, func() {
					pieces, from, to := make([]vm.Vec, ways), k.Int(src), k.Int(dst)
					for i := range pieces {
						pieces[i] = k.LoadHalves(vm.U8, from.At(0), from.At(0).Index(srcStep, 1))
						from.Inc(srcWay)
					}
					for j := range ways {
						pick := func(i int) vm.Vec { return pieces[i].Shuffle(k.LoadBlock(vm.U8, table.At(halfBytes*(j*ways+i)))) }
						out := pick(0)
						for i := 1; i < ways; i++ {
							out = out.Or(pick(i))
						}
						out.StoreHalves(to.At(0), to.At(0).Index(dstStep, 1))
						to.Inc(dstWay)
					}
					src.Inc(srcStep.Shl(1))
					dst.Inc(dstStep.Shl(1))
				})
			})
		}
	})
}

func copyRuns(f *vm.File) {
	doc := "copies runs of size >= 32 bytes, which start a stride apart."
	f.Func("CopyRuns(dst, src []byte, dstStride, srcStride, runs, size int)", doc, func(k *vm.Kernel) {
		dst, src, dstStride, srcStride := k.Arg("dst"), k.Arg("src"), k.Arg("dstStride"), k.Arg("srcStride")
		size := k.Arg("size")
		k.Loop(k.Arg("runs"), 1, func() {
			ahead := src.Add(srcStride.Shl(2))
			tiles(k, size, vm.FixedBytes, func(at vm.Int) {
				k.Prefetch(ahead.At(0).Index(at, 1))
				k.Load(vm.U8, src.At(0).Index(at, 1)).Store(dst.At(0).Index(at, 1))
			})
			dst.Inc(dstStride)
			src.Inc(srcStride)
		})
	})
}

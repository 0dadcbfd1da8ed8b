package main

import "github.com/opkit/opkit/backends/internal/gen/vm"

func init() { family("tiles", tileProducts) }

// tileProducts are for AMX, and for the products of bfloat16 that AVX-512 has without it. In all of
// them a step is four bytes of each of 16 columns, and a tile is 16 steps or 16 rows.
func tileProducts(f *vm.File) {
	f.OnlyAVX512()
	const sizes = "rowTiles, depthTiles, panels, cStride, fromStride, aStride, bGap, aheadStep int)"
	f.Func("MulByteTiles(c, from *int32, a *uint8, b, ahead *int8, "+sizes,
		`sets c = from + a·b with AMX, exactly. The panels of b are bGap apart, and those of c and from
adjacent. Strides and gaps count bytes. For each tile of the depth, in each two by two tiles
of c, it prefetches 16 times from ahead on, moving by aheadStep.`,
		func(k *vm.Kernel) { mulTiles(k, k.AddByteTiles) })
	f.Func("MulPairTiles(c, from *float32, a, b, ahead *uint16, "+sizes, "is MulByteTiles for bfloat16.",
		func(k *vm.Kernel) { mulTiles(k, k.AddPairTiles) })
	f.Func("MulPairs(c, from *float32, a, b, ahead *uint16, "+sizes, "is MulPairTiles without AMX. It rounds its sums more often.", mulPairs)
	tileMoves(f)
}

// eachTwo runs body for twos of what is left, and for a last one.
func eachTwo(k *vm.Kernel, left vm.Int, body func(n int)) {
	k.Loop(left, 2, func() { body(2) })
	k.If(left.Ne(0), func() { body(1) })
}

// A tileBlock is up to two by two tiles of c, in the columns that the arguments start at.
type tileBlock struct {
	row             vm.Int
	height, columns int // in tiles
}

// rowsOf returns the address of the block's first row in a matrix, and the stride.
func (t tileBlock) rowsOf(k *vm.Kernel, matrix string) (first, stride vm.Int) {
	stride = k.Arg(matrix + "Stride")
	return k.Arg(matrix).Add(t.row.Mul(stride)), stride
}

// eachTileBlock keeps two panels of b in the cache while all the rows pass them.
func eachTileBlock(k *vm.Kernel, body func(tileBlock)) {
	eachTwo(k, k.Arg("panels"), func(columns int) {
		row := k.Int(0)
		eachTwo(k, k.Arg("rowTiles"), func(height int) {
			body(tileBlock{row, height, columns})
			row.Inc(height * vm.TileRows)
		})
		k.SetArg("c", k.Arg("c").Add(columns*vm.TileBytes))
		k.SetArg("from", k.Arg("from").Add(columns*vm.TileBytes))
		k.SetArg("b", k.Arg("b").Add(k.Arg("bGap").Mul(columns)))
	})
}

func prefetchAhead(k *vm.Kernel, ahead, step vm.Int, times int) {
	for range times {
		k.PrefetchFar(ahead.At(0))
		ahead.Inc(step)
	}
}

func mulTiles(k *vm.Kernel, add func(sums, a, b vm.Tile)) {
	const firstA, firstB = 4, 6 // the sums have the Tiles before
	k.WithTiles(func() {
		eachTileBlock(k, func(t tileBlock) {
			eachSum := func(matrix string, move func(vm.Tile, vm.Mem, vm.Int)) {
				first, stride := t.rowsOf(k, matrix)
				for i := range t.height {
					row := first.Add(stride.Mul(i * vm.TileRows))
					for j := range t.columns {
						move(vm.Tile(2*i+j), row.At(j*vm.TileBytes), stride)
					}
				}
			}
			eachSum("from", k.LoadTile)
			upper, aStride := t.rowsOf(k, "a")
			bStride, ahead := k.Int(vm.TileBytes), k.Arg("ahead")
			a := []vm.Int{upper, upper.Add(aStride.Mul(vm.TileRows))}[:t.height]
			b := []vm.Int{k.Arg("b"), k.Arg("b").Add(k.Arg("bGap"))}[:t.columns]
			k.Loop(k.Arg("depthTiles"), 1, func() {
				for i := range a {
					k.StreamTile(vm.Tile(firstA+i), a[i].At(0), aStride)
					a[i].Inc(vm.TileBytes)
					for j := range b {
						if i == 0 {
							k.LoadTile(vm.Tile(firstB+j), b[j].At(0), bStride)
							b[j].Inc(vm.TileRows * vm.TileBytes)
						}
						add(vm.Tile(2*i+j), vm.Tile(firstA+i), vm.Tile(firstB+j))
						prefetchAhead(k, ahead, k.Arg("aheadStep"), 16/(len(a)*len(b)))
					}
				}
			})
			k.SetArg("ahead", ahead)
			eachSum("c", k.StoreTile)
		})
	})
}

// mulPairs takes each block of tiles in bands of rows, whose sums fill half of the registers.
func mulPairs(k *vm.Kernel) {
	const band, unroll = 8, 4
	eachTileBlock(k, func(t tileBlock) {
		end := t.row.Add(t.height * vm.TileRows)
		t.row = k.Int(t.row)
		k.DoWhile(t.row.Lt(end), func() {
			sums := make([][]vm.Vec, band)
			eachSum := func(matrix string, visit func(i, j int, at vm.Mem)) {
				first, stride := t.rowsOf(k, matrix)
				for i := range band {
					for j := range t.columns {
						visit(i, j, first.At(j*vm.TileBytes))
					}
					first.Inc(stride)
				}
			}
			eachSum("from", func(i, _ int, at vm.Mem) { sums[i] = append(sums[i], k.Load(vm.F32, at).Var()) })
			upper, aStride := t.rowsOf(k, "a")
			b := k.Arg("b")
			a, rows, panels := []vm.Int{upper, upper.Add(aStride.Mul(band / 2))}, spaced(aStride, band/2), spaced(k.Arg("bGap"), t.columns)
			k.Loop(k.Arg("depthTiles").Mul(vm.TileRows), unroll, func() {
				for u := range unroll {
					weights := loadEach(k, vm.U16, panels(b.At(0)), u*vm.TileBytes)
					for i := range sums {
						pair := k.Broadcast(vm.U32, rows(a[i/(band/2)].At(u * quadBytes))[i%(band/2)])
						for j, sum := range sums[i] {
							sum.Set(sum.AddPairs(pair, weights[j]))
						}
					}
				}
				ahead := k.Arg("ahead")
				prefetchAhead(k, ahead, k.Arg("aheadStep"), 1)
				k.SetArg("ahead", ahead)
				b.Inc(unroll * vm.TileBytes)
				for _, pointer := range a {
					pointer.Inc(unroll * quadBytes)
				}
			})
			eachSum("c", func(i, j int, at vm.Mem) { sums[i][j].Store(at) })
			t.row.Inc(band)
		})
	})
}

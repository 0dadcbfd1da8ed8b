package main

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// thinProducts are for so few rows that reading b is all the work.
func thinProducts(f *vm.File) {
	f.Func("AddScaledRowsF32(c, a []float32, b *float32, bStride int)",
		"adds a[p] times row p of b to c, for each p in turn, as MulPanelsF32 would.", addScaledRows)
	f.Func("AddDotsF32(c, a, b *float32, rows, cols, depth, cStride, aStride, bStride int)",
		`adds to c[i][j] the dot product of row i of a and row j of b, for 1 or 2
rows and a depth of 8 or more. Each product is summed in 8 lanes.`,
		func(k *vm.Kernel) {
			k.IfElse(k.Arg("rows").Eq(1), func() { addDots(k, 1) }, func() { addDots(k, 2) })
		})
}

// addScaledRows reads several lines of one row before it turns to the next,
// which memory serves faster than a vector of each.
func addScaledRows(k *vm.Kernel) {
	const width = 8
	a, b, left := k.Arg("a"), k.Arg("b"), k.Len("a")
	for _, count := range []int{8, 2, 1} {
		k.Loop(left, count, func() {
			c, stride := k.Array(vm.F32, "c"), strideArg(k, "bStride")
			rows := make([]vm.Array, count)
			for p := range rows {
				rows[p] = floatsAt(k, b)
				b.Inc(stride)
			}
			eachStretch(k, k.Len("c"), width, append(rows, c), func(s stretch) {
				sums := s.load(c)
				for p, row := range rows {
					factor := k.Broadcast(vm.F32, a.At(p*floatBytes))
					sums = sums.build(func(i int) vm.Vec { return sums[i].AddMul(factor, s[i].Load(row)) })
				}
				s.store(c, sums)
			})
			a.Inc(count * floatBytes)
		})
	}
}

// addDots takes a row from each quarter of b, since memory serves four long
// streams faster than four adjacent short rows.
func addDots(k *vm.Kernel, height int) {
	col, quarter := k.Int(0), k.Arg("cols").Shr(2)
	step := func(width int) func() {
		return func() {
			sums := dots(k, height, width, col, quarter)
			row := k.Arg("c").At(0).Index(col, floatBytes).Addr()
			for i := range sums {
				to := k.Int(row)
				for _, sum := range sums[i] {
					sum.Reduce(vm.Vec.Add).Add(k.LoadFirst(vm.F32, to.At(0), 1)).StoreFirst(to.At(0), 1)
					to.Inc(quarter.Mul(floatBytes))
				}
				row.Inc(strideArg(k, "cStride"))
			}
			col.Inc(1)
		}
	}
	k.While(col.Lt(quarter), step(4))
	col.Set(quarter.Shl(2))
	k.While(col.Lt(k.Arg("cols")), step(1))
}

// dots returns the lanes of height by width dot products, with rows of b that are spread apart.
func dots(k *vm.Kernel, height, width int, col, spread vm.Int) [][]vm.Vec {
	const lanes = vm.FixedBytes / floatBytes
	pointers := func(p, stride vm.Int, count int) (rows []vm.Int) {
		for range count {
			rows = append(rows, k.Int(p))
			p.Inc(stride)
		}
		return rows
	}
	aRows, bStride := pointers(k.Arg("a"), strideArg(k, "aStride"), height), strideArg(k, "bStride")
	bRows := pointers(k.Arg("b").Add(col.Mul(bStride)), spread.Mul(bStride), width)
	sums := make([][]vm.Vec, height)
	for i := range sums {
		for range width {
			sums[i] = append(sums[i], k.Zero(vm.F32).Var())
		}
	}
	step := func(load func(row vm.Int) vm.Vec) {
		var as []vm.Vec
		for _, row := range aRows {
			as = append(as, load(row))
		}
		for j, row := range bRows {
			v := load(row)
			for i, a := range as {
				sums[i][j].Set(sums[i][j].AddMul(a, v))
			}
		}
	}
	left := k.Arg("depth")
	k.Loop(left, lanes, func() {
		step(func(row vm.Int) vm.Vec { return k.Load(vm.F32, row.At(0)) })
		for _, row := range bRows {
			k.Prefetch(row.At(0).Index(bStride, 1))
		}
		for _, row := range slices.Concat(aRows, bRows) {
			row.Inc(vm.FixedBytes)
		}
	})
	k.If(left.Ne(0), func() {
		masks := k.Table(append(make([]int32, lanes), slices.Repeat([]int32{-1}, lanes)...))
		unseen := k.Load(vm.F32, masks.Index(left, floatBytes))
		step(func(row vm.Int) vm.Vec {
			return k.Load(vm.F32, row.At(-vm.FixedBytes).Index(left, floatBytes)).And(unseen)
		})
	})
	return sums
}

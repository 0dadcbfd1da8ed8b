package main

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

// thinRows is the most rows of a thin product.
const thinRows = 4

// thinProducts are for so few rows that reading b is all the work. b is widened in registers.
func thinProducts(f *vm.File, d dtype) {
	operands := fmt.Sprintf("%s(c, a *%s, b *%s, rows, cols, depth, cStride, aStride, bStride", d.suffix(), d.lanes.Go(), d.stored.Go())
	var trials []vm.Trial
	for rows := 1; rows <= thinRows; rows++ {
		trials = append(trials, vm.Trial{
			"c": thinRows * 128, "a": 32, "b": 8 * 96, "rows": rows, "cols": 8*d.panelWidth() - 1, "depth": 5,
			"cStride": 128, "aStride": 7, "bStride": 17, "bGap": 90,
		})
	}
	f.Func("MulRows"+operands+", bGap int)",
		`adds a·b to 1 to 4 rows of c, with the chains of MulPanels. The panels of b are
a gap apart, which for a plain matrix is their width. The last may be partial.`,
		func(k *vm.Kernel) {
			for rows := 1; rows <= thinRows; rows++ {
				k.If(k.Arg("rows").Eq(rows), func() { thinProduct{k, d, rows}.mulRows() })
			}
		}).AnyWidth(trials...)
	f.Func("AddDots"+operands+" int)",
		`adds to c[i][j] the dot product of row i of a and row j of b, for 1 or 2
rows and a depth of 8 or more. Each product is summed in the lanes of 256 bits.`,
		func(k *vm.Kernel) {
			k.IfElse(k.Arg("rows").Eq(1), thinProduct{k, d, 1}.addDots, thinProduct{k, d, 2}.addDots)
		})
}

// panelWidth is the number of columns in a panel.
func (d dtype) panelWidth() int { return panelBytes / d.lanes.Size() }

// A thinProduct emits the code for one number of rows. Only b has the dtype; a and c are like its lanes.
type thinProduct struct {
	k    *vm.Kernel
	d    dtype
	rows int
}

func (p thinProduct) strideOf(matrix string) vm.Int {
	if matrix == "b" {
		return p.k.Arg("bStride").Mul(p.d.size())
	}
	return p.k.Arg(matrix + "Stride").Mul(p.d.lanes.Size())
}

// mulRows takes as many panels at a time as the registers hold. That hides the latency
// of the multiply-adds, and memory serves several streams faster than one.
func (p thinProduct) mulRows() {
	k, width, lanes := p.k, p.d.panelWidth(), p.k.Lanes(p.d.lanes)
	c, b, left, gap := k.Arg("c"), k.Arg("b"), k.Arg("cols"), k.Arg("bGap").Mul(p.d.size())
	fit := (k.Vecs - p.rows - 1) / (p.rows * width / lanes)
	for panels := min(4, 1<<(bits.Len(uint(fit))-1)); panels > 0; panels /= 2 {
		k.Loop(left, panels*width, func() {
			starts := spaced(gap, panels)
			p.tile(c, b, lanes, 2, func(first vm.Mem) (vectors []vm.Mem) {
				for _, start := range starts(first) {
					for column := 0; column < width; column += lanes {
						vectors = append(vectors, start.Offset(column*p.d.size()))
					}
				}
				return vectors
			})
			c.Inc(panels * panelBytes)
			b.Inc(gap.Mul(panels))
		})
	}
	for count := width / 2; count > 0; count /= 2 {
		k.If(left.And(count).Ne(0), func() {
			p.tile(c, b, count, 1, func(first vm.Mem) []vm.Mem { return []vm.Mem{first} })
			c.Inc(count * p.d.lanes.Size())
			b.Inc(count * p.d.size())
		})
	}
}

// tile adds to some vectors of c, each of count elements. across finds theirs in a row of b.
func (p thinProduct) tile(c, first vm.Int, count, unroll int, across func(vm.Mem) []vm.Mem) {
	k, t, b := p.k, p.d.lanes, p.k.Int(first)
	eachSum := func(visit func(i, j int, at vm.Mem)) {
		for i, row := range spaced(p.strideOf("c"), p.rows)(c.At(0)) {
			for j := range across(b.At(0)) {
				visit(i, j, row.Offset(j*count*t.Size()))
			}
		}
	}
	sums := make([]batch, p.rows)
	eachSum(func(i, _ int, at vm.Mem) { sums[i] = append(sums[i], k.LoadFirst(t, at, count).Var()) })
	a, down, bStride, left := k.Arg("a"), spaced(p.strideOf("a"), p.rows), p.strideOf("b"), k.Arg("depth")
	for steps := unroll; steps > 0; steps-- {
		k.Loop(left, steps, func() {
			for step := range steps {
				var factors batch
				for _, at := range down(a.At(step * t.Size())) {
					factors = append(factors, loadFactorOf(k, t, at))
				}
				for j, at := range across(b.At(0)) {
					v := p.d.load(k, at, count)
					for i, factor := range factors {
						addByFactor(sums[i][j], factor, v)
					}
				}
				b.Inc(bStride)
			}
			a.Inc(steps * t.Size())
		})
	}
	eachSum(func(i, j int, at vm.Mem) { sums[i][j].StoreFirst(at, count) })
}

// addDots takes a row from each quarter of b, since memory serves four long
// streams faster than four adjacent short rows.
func (p thinProduct) addDots() {
	k, t := p.k, p.d.lanes
	col, quarter := k.Int(0), k.Arg("cols").Shr(2)
	step := func(width int) func() {
		return func() {
			sums := p.dots(width, col, quarter)
			row := k.Arg("c").At(0).Index(col, t.Size()).Addr()
			for i := range sums {
				to := k.Int(row)
				for _, sum := range sums[i] {
					sum.Reduce(vm.Vec.Add).Add(k.LoadFirst(t, to.At(0), 1)).StoreFirst(to.At(0), 1)
					to.Inc(quarter.Mul(t.Size()))
				}
				row.Inc(p.strideOf("c"))
			}
			col.Inc(1)
		}
	}
	k.While(col.Lt(quarter), step(4))
	col.Set(quarter.Shl(2))
	k.While(col.Lt(k.Arg("cols")), step(1))
}

// dots returns the lanes of the dot products with width rows of b, which are spread apart.
func (p thinProduct) dots(width int, col, spread vm.Int) []batch {
	k, t, lanes := p.k, p.d.lanes, p.k.Lanes(p.d.lanes)
	pointers := func(first, stride vm.Int, count int) (rows []vm.Int) {
		for range count {
			rows = append(rows, k.Int(first))
			first.Inc(stride)
		}
		return rows
	}
	aRows, bStride := pointers(k.Arg("a"), p.strideOf("a"), p.rows), p.strideOf("b")
	bRows := pointers(k.Arg("b").Add(col.Mul(bStride)), spread.Mul(bStride), width)
	sums := make([]batch, p.rows)
	for i := range sums {
		sums[i] = make(batch, width).build(func(int) vm.Vec { return k.Zero(t).Var() })
	}
	step := func(load func(d dtype, row vm.Int) vm.Vec) {
		as := make(batch, p.rows).build(func(i int) vm.Vec { return load(plainDType(t), aRows[i]) })
		for j, row := range bRows {
			v := load(p.d, row)
			for i, a := range as {
				sums[i][j].Set(sums[i][j].AddMul(a, v))
			}
		}
	}
	left := k.Arg("depth")
	for _, vectors := range []int{lineBytes / (lanes * p.d.size()), 1} {
		k.Loop(left, vectors*lanes, func() {
			for i := range vectors {
				step(func(d dtype, row vm.Int) vm.Vec { return d.load(k, row.At(i*lanes*d.size()), lanes) })
			}
			for _, row := range aRows {
				row.Inc(vectors * vm.FixedBytes)
			}
			for _, row := range bRows {
				k.Prefetch(row.At(0).Index(bStride, 1))
				row.Inc(vectors * lanes * p.d.size())
			}
		})
	}
	k.If(left.Ne(0), func() {
		masks := k.Table(append(make([]int8, vm.FixedBytes), slices.Repeat([]int8{-1}, vm.FixedBytes)...))
		unseen := k.Load(t, masks.Index(left, t.Size()))
		step(func(d dtype, row vm.Int) vm.Vec {
			return d.load(k, row.At(-lanes*d.size()).Index(left, d.size()), lanes).And(unseen)
		})
	})
	return sums
}

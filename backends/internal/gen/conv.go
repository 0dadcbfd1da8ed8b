package main

import (
	"fmt"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("conv", convolutions) }

const (
	filterPanel   = 16 // filters whose weights are interleaved
	filterRow     = filterPanel * floatBytes
	tallestPixels = 6
	widestVecs    = 4
	runUnroll     = 4
)

func convolutions(f *vm.File) {
	f.Size("ConvolveFilters", "is the number of filters that ConvolveF32 likes to take at once. It takes up to half as many again as well.",
		func(t vm.Target) int { return usualVecs(t) * t.Lanes(vm.F32) })
	f.Func("ConvolveF32(y, x, weights, ahead, "+finishParams+", xAt, yAt []int, filters, panelGap, "+
		"tapRows, tapCols, run, xRowSkip, xColSkip, weightRowSkip, weightColSkip, aheadStep, repeats, yRepeat, xRepeat, weightRepeat int)",
		`computes some filters for each pixel i, from x[xAt[i]] on into y[yAt[i]] on. Each result
is one chain of fused multiply-adds over tapRows by tapCols taps, each a run of consecutive elements
of x. After each tap and each row of taps, x and the weights move on by a skip. The weights are in
panels of 16 filters, panelGap apart. All that is done repeats times, with the operands moved on.
Meanwhile it prefetches from ahead on, moving by aheadStep bytes for every 4 elements in every tile.`,
		convolve).AnyWidth(convolveTrials()...)
	narrowConvolution(f)
	depthwise(f)
}

// convolveTrials reaches every shape of tile, whole and ragged.
func convolveTrials() (trials []vm.Trial) {
	for vecs := 1; vecs <= widestVecs; vecs++ {
		for pixels := 1; pixels <= tallestPixels; pixels++ {
			for ragged := range 2 {
				trials = append(trials, vm.Trial{
					"y": 800, "x": 64, "weights": 1400, "ahead": 1, "bias": 64, "residual": 400, "stages": stageTrials[(pixels+vecs+ragged)%len(stageTrials)],
					"xAt": []int{9, 0, 30, 4, 17, 22}[:pixels], "yAt": []int{0, 130, 65, 195, 325, 260}[:pixels], "filters": vecs*16 - 3*ragged, "panelGap": 336,
					"tapRows": 2, "tapCols": 2, "run": 5, "xRowSkip": 3, "xColSkip": 1, "weightRowSkip": 16, "weightColSkip": 0, "aheadStep": 0,
					"repeats": 1 + ragged, "yRepeat": 400, "xRepeat": 1, "weightRepeat": 16,
				})
			}
		}
	}
	return trials
}

// tileHeight is the most pixels whose sums fit in the registers, beside a row of weights and a factor.
func tileHeight(t vm.Target, vecs int) int { return min(tallestPixels, (t.Vecs-1-vecs)/vecs) }

// usualVecs is the width of the widest tile of full height.
func usualVecs(t vm.Target) int { return min(widestVecs, (t.Vecs-1)/(tallestPixels+1)) }

// A convolver emits the parts of ConvolveF32.
type convolver struct {
	k                  *vm.Kernel
	filter, pixel      vm.Spill // the first of the tile
	rowsLeft, colsLeft vm.Spill
	ahead              vm.Int
	vecs               int // across the tile
}

func convolve(k *vm.Kernel) {
	c := convolver{k: k, filter: k.Spill(0), pixel: k.Spill(0), rowsLeft: k.Spill(0), colsLeft: k.Spill(0), ahead: k.Arg("ahead")}
	k.Spill(0).Repeat(k.Arg("repeats"), func() {
		c.filter.Set(0)
		c.eachStrip()
		advanceArg(k, "y", "yRepeat")
		advanceArg(k, "x", "xRepeat")
		advanceArg(k, "weights", "weightRepeat")
	})
}

func (c convolver) filtersLeft() vm.Int { return c.k.Arg("filters").Sub(c.filter.Get()) }

// eachStrip cuts the filters into strips, each as wide as a tile.
func (c convolver) eachStrip() {
	k, lanes, usual := c.k, c.k.Lanes(vm.F32), usualVecs(c.k.Target)
	next, done := k.NewLabel("strip"), k.NewLabel("done")
	var strips [widestVecs + 1]vm.Label
	for vecs := 1; vecs <= widestVecs; vecs++ {
		strips[vecs] = k.NewLabel(fmt.Sprintf("vecs%d_", vecs))
	}
	k.Mark(next)
	left := c.filtersLeft()
	k.GotoIf(left.Le(0), done)
	for vecs := 1; vecs < widestVecs; vecs++ {
		k.GotoIf(left.Le(vecs*lanes), strips[vecs])
	}
	if usual < widestVecs { // with few pixels, only a wide tile hides the latency of a multiply-add
		k.GotoIf(k.Len("xAt").Gt(tileHeight(k.Target, widestVecs)), strips[usual])
	} else { // and so a narrow strip is not left over
		k.GotoIf(left.Sub(1).And(-lanes).Eq(widestVecs*lanes), strips[widestVecs-1])
	}
	for c.vecs = widestVecs; c.vecs > 0; c.vecs-- {
		k.Mark(strips[c.vecs])
		c.strip()
		c.filter.Set(c.filter.Get().Add(c.vecs * lanes))
		k.Goto(next)
	}
	k.Mark(done)
}

// strip cuts the pixels into tiles. The last two are made even, since a short one is slow.
func (c convolver) strip() {
	k, tallest := c.k, tileHeight(c.k.Target, c.vecs)
	next, tiles := k.NewLabel("tile"), make([]vm.Label, tallest+1)
	for height := range tiles {
		tiles[height] = k.NewLabel(fmt.Sprintf("pixels%d_", height))
	}
	c.pixel.Set(0)
	k.Mark(next)
	left := k.Len("xAt").Sub(c.pixel.Get())
	for height := tallest; 2*height > tallest; height-- {
		k.GotoIf(left.Gt(max(2*(height-1), tallest)), tiles[height])
	}
	for height := range tallest {
		k.GotoIf(left.Eq(height), tiles[height])
	}
	for height := tallest; height > 0; height-- {
		k.Mark(tiles[height])
		c.tile(height)
		c.pixel.Set(c.pixel.Get().Add(height))
		k.Goto(next)
	}
	k.Mark(tiles[0])
}

func (c convolver) tile(height int) {
	k := c.k
	sums := make(batch, height*c.vecs).build(func(int) vm.Vec { return k.NewVec(vm.F32) })
	k.IfElse(hasStage(k, resumes), func() {
		c.eachVector(sums, "y", func(sum vm.Vec, at vector) { sum.Set(at.load()) })
	}, func() { c.start(sums) })
	k.If(hasStage(k, addsResidual), func() { c.prefetchResidual(height) })
	k.If(k.Arg("tapRows").Gt(0), func() { c.sumTaps(sums) })
	k.If(hasStage(k, addsResidual), func() {
		c.eachVector(sums, "residual", func(sum vm.Vec, at vector) { sum.Set(sum.Add(at.load())) })
	})
	activate(sums)
	c.eachVector(sums, "y", func(sum vm.Vec, at vector) { at.store(sum) })
}

func (c convolver) start(sums batch) {
	k, first := c.k, sums[:c.vecs]
	k.IfElse(hasStage(k, addsBias), func() {
		c.eachVector(first, "bias", func(sum vm.Vec, at vector) { sum.Set(at.load()) })
	}, func() {
		first.set(first.build(func(int) vm.Vec { return k.Zero(vm.F32) }))
	})
	for i, sum := range sums[c.vecs:] {
		sum.Set(first[i%c.vecs])
	}
}

// A vector is an address, and the lanes there if they are not all.
type vector struct {
	k      *vm.Kernel
	at     vm.Mem
	prefix *vm.Prefix
}

func (v vector) load() vm.Vec {
	if v.prefix != nil {
		return v.prefix.Load(vm.F32, v.at)
	}
	return v.k.Load(vm.F32, v.at)
}

func (v vector) store(x vm.Vec) {
	if v.prefix != nil {
		v.prefix.Store(x, v.at)
	} else {
		x.Store(v.at)
	}
}

// eachVector visits the sums, with their places in y, the residual or the bias.
func (c convolver) eachVector(sums batch, array string, visit func(sum vm.Vec, at vector)) {
	k, lanes := c.k, c.k.Lanes(vm.F32)
	pixelAt, left := c.pixelsIn(array), c.filtersLeft()
	visitAll := func(last *vm.Prefix) {
		for i := range len(sums) / c.vecs {
			at := pixelAt(i)
			for j, sum := range sums[i*c.vecs:][:c.vecs] {
				v := vector{k: k, at: at.Offset(j * k.VecBytes)}
				if j == c.vecs-1 {
					v.prefix = last
				}
				visit(sum, v)
			}
		}
	}
	k.IfElse(left.Ge(c.vecs*lanes), func() { visitAll(nil) }, func() { visitAll(new(k.Prefix(left.Sub((c.vecs - 1) * lanes)))) })
}

// pixelsIn returns a function that gives the address of the strip in each pixel of the tile.
func (c convolver) pixelsIn(array string) func(i int) vm.Mem {
	first := c.k.Arg(array).At(0).Index(c.filter.Get(), floatBytes).Addr()
	if array == "bias" {
		return func(int) vm.Mem { return first.At(0) }
	}
	return c.pixelsFrom(first, "yAt")
}

func (c convolver) pixelsFrom(first vm.Int, table string) func(i int) vm.Mem {
	const size = 8
	offsets := c.k.Arg(table).At(0).Index(c.pixel.Get(), size).Addr()
	return func(i int) vm.Mem { return first.At(0).Index(c.k.LoadInt(vm.I64, offsets.At(i*size)), floatBytes) }
}

func (c convolver) prefetchResidual(height int) {
	pixelAt := c.pixelsIn("residual")
	for i := range height {
		at := pixelAt(i)
		for offset := 0; offset < c.vecs*c.k.VecBytes; offset += lineBytes {
			c.k.Prefetch(at.Offset(offset))
		}
	}
}

func (c convolver) sumTaps(sums batch) {
	k := c.k
	x := newPixelCursors(k, len(sums)/c.vecs, c.pixelsFrom(k.Arg("x"), "xAt"))
	weights := k.Arg("weights").Add(c.filter.Get().Shr(4).Mul(strideArg(k, "panelGap")))
	rowOfWeights, grid := c.weightsAcross(weights), make([][]vm.Vec, len(x.pixels))
	for i := range grid {
		grid[i] = sums[i*c.vecs:][:c.vecs]
	}
	multiply := func(steps int) {
		for step := range steps {
			addOuterProduct(grid, rowOfWeights(step), func(i int) vm.Vec { return loadFactor(k, x.at(i).Offset(step*floatBytes)) })
		}
		x.move(steps * floatBytes)
		weights.Inc(steps * filterRow)
	}
	eachTap(k, c.rowsLeft, c.colsLeft, x, weights, func() {
		left := k.Arg("run")
		k.Loop(left, runUnroll, func() {
			for line := range usualVecs(k.Target) {
				k.PrefetchFar(c.ahead.At(line * lineBytes))
			}
			c.ahead.Inc(k.Arg("aheadStep"))
			multiply(runUnroll)
		})
		k.Loop(left, 1, func() { multiply(1) })
	})
}

// eachTap has body take a run for each tap, and makes the skips.
func eachTap(k *vm.Kernel, rowsLeft, colsLeft vm.Spill, x pixelCursors, weights vm.Int, body func()) {
	skip := func(axis string) {
		x.move(strideArg(k, "x"+axis+"Skip"))
		advance(k, weights, "weight"+axis+"Skip")
	}
	rowsLeft.Repeat(k.Arg("tapRows"), func() {
		colsLeft.Repeat(k.Arg("tapCols"), func() {
			body()
			skip("Col")
		})
		skip("Row")
	})
}

// weightsAcross returns a function that gives the addresses of the strip's weights, some steps after the cursor.
func (c convolver) weightsAcross(weights vm.Int) func(step int) []vm.Mem {
	k, panels := c.k, []vm.Mem{weights.At(0)}
	if bytes := c.vecs * k.VecBytes; bytes > filterRow {
		gap := strideArg(k, "panelGap")
		panels = append(panels, weights.At(0).Index(gap, 1), weights.At(0).Index(gap, 2))
		if bytes > 3*filterRow {
			panels = append(panels, weights.At(0).Index(gap.At(0).Index(gap, 2).Addr(), 1))
		}
	}
	return func(step int) (row []vm.Mem) {
		for j := range c.vecs {
			row = append(row, panels[j*k.VecBytes/filterRow].Offset(step*filterRow+j*k.VecBytes%filterRow))
		}
		return row
	}
}

// pixelCursors walk the windows of a tile's pixels in step. x86 adds an index for nothing, so there only that moves.
type pixelCursors struct {
	pixels []vm.Int
	index  *vm.Int
}

func newPixelCursors(k *vm.Kernel, count int, start func(i int) vm.Mem) (p pixelCursors) {
	for i := range count {
		p.pixels = append(p.pixels, start(i).Addr())
	}
	if k.X86 != nil {
		p.index = new(k.Int(0))
	}
	return p
}

func (p pixelCursors) at(i int) vm.Mem {
	if p.index != nil {
		return p.pixels[i].At(0).Index(*p.index, 1)
	}
	return p.pixels[i].At(0)
}

func (p pixelCursors) move(bytes vm.Operand) {
	if p.index != nil {
		p.index.Inc(bytes)
		return
	}
	for _, pixel := range p.pixels {
		pixel.Inc(bytes)
	}
}

package main

import (
	"slices"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("winograd", winograd) }

// eachWinogradForm visits the points and the number of taps of each form.
func eachWinogradForm(visit func(p points, taps int)) {
	visit(sixPoints, 3)
	visit(eightPoints, 4)
	visit(eightPoints, 5)
}

func winograd(f *vm.File) {
	var inputs, filters, squares, outputs []vm.Trial
	for row := range sixPoints.count() {
		squares = append(squares, vm.Trial{"dst": 200, "weights": 400, "row": row, "n": 32, "dstPoint": 33, "weightTap": 40})
	}
	eachWinogradForm(func(p points, taps int) {
		n := p.count()
		inputs = append(inputs, vm.Trial{
			"dst": 800, "x": 600, "points": n, "width": 31, "tiles": 3, "first": -2, "size": 12, "advance": 4, "dstPoint": 96, "dstTile": 32, "xPoint": 40, "xTile": 1, "ahead": 1,
		})
		outputs = append(outputs, vm.Trial{
			"y": 400, "src": 600, "bias": 31, "residual": 400, "stages": stageTrials[len(outputs)] &^ resumes, "taps": taps,
			"width": 31, "tiles": 2, "size": n - taps + 3, "advance": n - taps + 1, "yPoint": 32, "yTile": 200, "srcPoint": 64, "srcTile": 32,
		})
		filters = append(filters, vm.Trial{"dst": 300, "weights": 200, "taps": taps, "present": 4, "n": 32, "dstPoint": 33, "weightTap": 40})
	})
	f.Func("WinogradInputF32(dst, x *float32, points, width, tiles, first, size, advance, dstPoint, dstTile, xPoint, xTile, ahead int)",
		`transforms tiles of 6 or 8 points of a line of pixels, each of width channels. The line has size
pixels, xPoint apart, with zeros on both sides. The first tile starts at pixel first, and each
later one advance pixels on, in a line that is xTile further on. Unless ahead is 0, it prefetches
what lies so far after each tile.`,
		func(k *vm.Kernel) {
			for _, p := range []points{sixPoints, eightPoints} {
				k.If(k.Arg("points").Eq(p.count()), func() { transformInput(k, p) })
			}
		}).AnyWidth(inputs[:2]...)
	f.Func("WinogradFilterF32(dst, weights *float32, taps, present, n, dstPoint, weightTap int)",
		`evaluates n filters of 3 taps at 6 points, or of 4 or 5 at 8. The taps after those that are
present are zero. n is a multiple of 16.`,
		func(k *vm.Kernel) {
			eachWinogradForm(func(p points, taps int) {
				k.If(k.Arg("taps").Eq(taps), func() { transformFilters(k, p, taps) })
			})
		}).AnyWidth(filters...)
	f.Func("WinogradSquareFilterF32(dst, weights *float32, row, n, dstPoint, weightTap int)",
		"evaluates n filters of 3 by 3 taps at one row of 6 by 6 points. n is a multiple of 16.",
		transformSquareFilters).AnyWidth(squares...)
	f.Func("WinogradOutputF32(y, src, "+finishParams+", taps, width, tiles, size, advance, yPoint, yTile, srcPoint, srcTile int)",
		`turns the products at each tile's points into 4 pixels of width channels, or 5 for 4 taps. Of
those it stores at most size, which is less by advance for each later tile. y may be src.`,
		func(k *vm.Kernel) {
			eachWinogradForm(func(p points, taps int) {
				k.If(k.Arg("taps").Eq(taps), func() { transformOutput(k, p, p.count()-taps+1) })
			})
		}).AnyWidth(outputs...)
}

// prefetch asks for n pixels of each line that a tile has, from first on.
func (s spacing) prefetch(k *vm.Kernel, first vm.Int, n int) {
	line := floatsAt(k, first)
	k.Loop(k.Arg("width"), lineBytes/floatBytes, func() {
		w := s.walk(k, line, vm.Span{})
		for range n {
			k.Prefetch(w.next())
		}
		line.Ptr.Inc(lineBytes)
	})
}

func transformInput(k *vm.Kernel, p points) {
	n, dstPoint, xPoint := p.count(), newSpacing(k, "dstPoint"), newSpacing(k, "xPoint")
	k.Loop(k.Arg("tiles"), 1, func() {
		dst, x := k.Array(vm.F32, "dst"), floatsAt(k, k.Arg("x").Add(k.Arg("first").Mul(xPoint.once)))
		k.If(k.Arg("ahead").Ne(0), func() { xPoint.prefetch(k, x.Ptr.Add(strideArg(k, "ahead")), n) })
		first, end := k.Int(0).Sub(k.Arg("first")), k.Arg("size").Sub(k.Arg("first"))
		transform := func(get func(*walk) batch) func() {
			return func() {
				k.Each(k.Arg("width"), 1, []vm.Array{dst, x}, func(s vm.Span) { p.spread(get(xPoint.walk(k, x, s)), dstPoint.walk(k, dst, s).put) })
			}
		}
		k.IfElse(k.Arg("first").Or(end.Sub(n)).Ge(0),
			transform(func(w *walk) batch { return w.getAll(n) }),
			transform(func(w *walk) batch { return w.getFrom(n, first, end) }))
		advanceArg(k, "dst", "dstTile")
		advanceArg(k, "x", "xTile")
		k.SetArg("first", k.Arg("first").Add(k.Arg("advance")))
	})
}

// eachFilterStretch gives body a walk over the taps, and a function that stores each point in turn.
func eachFilterStretch(k *vm.Kernel, vecs int, body func(taps *walk, put func(batch))) {
	dst, weights := k.Array(vm.F32, "dst"), k.Array(vm.F32, "weights")
	dstPoint, weightTap := newSpacing(k, "dstPoint"), newSpacing(k, "weightTap")
	wholeStretches(k, k.Arg("n"), vecs, []vm.Array{dst, weights}, func(s stretch) {
		points := dstPoint.walk(k, dst, s[0])
		body(weightTap.walk(k, weights, s[0]), func(b batch) {
			at := points.next()
			for i, v := range b {
				v.Store(at.Offset(i * k.VecBytes))
			}
		})
	})
}

func transformFilters(k *vm.Kernel, p points, n int) {
	first, end := k.Int(0), k.Arg("present")
	eachFilterStretch(k, 1, func(taps *walk, put func(batch)) {
		p.evaluate(slices.Collect(slices.Chunk(taps.getFrom(n, first, end), 1)), put)
	})
}

// transformSquareFilters is bound by its stores, which are fastest a whole line at a time.
func transformSquareFilters(k *vm.Kernel) {
	const side = 3
	p, vecs := sixPoints.holdingPowers(k), lineBytes/k.VecBytes
	// atRow transforms across the sum of some rows of taps, from first on. The later ones have factors.
	atRow := func(row, first int, factors ...float64) {
		k.If(k.Arg("row").Eq(row), func() {
			k.SetArg("weights", k.Arg("weights").Add(strideArg(k, "weightTap").Mul(first*side)))
			eachFilterStretch(k, vecs, func(taps *walk, put func(batch)) {
				sums := make([]batch, side)
				for i := range side * (1 + len(factors)) {
					at := taps.next()
					tap := make(batch, vecs).build(func(j int) vm.Vec { return k.Load(vm.F32, at.Offset(j*k.VecBytes)) })
					if i >= side {
						tap = p.addScaled(sums[i%side], factors[i/side-1], tap)
					}
					sums[i%side] = tap
				}
				p.evaluate(sums, put)
			})
		})
	}
	atRow(0, 0)
	for i, a := range p.numbers {
		atRow(1+2*i, 0, a, a*a)
		atRow(2+2*i, 0, -a, a*a)
	}
	atRow(p.count()-1, side-1)
}

func transformOutput(k *vm.Kernel, p points, outputs int) {
	yPoint, srcPoint := newSpacing(k, "yPoint"), newSpacing(k, "srcPoint")
	k.Loop(k.Arg("tiles"), 1, func() {
		y, src, bias, residual := k.Array(vm.F32, "y"), k.Array(vm.F32, "src"), k.Array(vm.F32, "bias"), k.Array(vm.F32, "residual")
		size := k.Arg("size")
		k.Each(k.Arg("width"), 1, []vm.Array{y, src, bias, residual}, func(s vm.Span) {
			sums := p.collect(outputs, srcPoint.walk(k, src, s).get)
			eachPixel := func(array vm.Array, visit func(w *walk, sum vm.Vec)) {
				w, done := yPoint.walk(k, array, s), k.NewLabel("pixels")
				for i, sum := range sums {
					k.GotoIf(size.Le(i), done)
					visit(w, sum)
				}
				k.Mark(done)
			}
			k.If(k.Arg("stages").Ne(0), func() {
				k.If(hasStage(k, addsBias), func() { sums.set(sums.each(vm.Vec.Add, s.Load(bias))) })
				k.If(hasStage(k, addsResidual), func() { eachPixel(residual, func(w *walk, sum vm.Vec) { sum.Set(sum.Add(w.get())) }) })
				activate(sums)
			})
			eachPixel(y, (*walk).put)
		})
		advanceArg(k, "y", "yTile")
		advanceArg(k, "residual", "yTile")
		advanceArg(k, "src", "srcTile")
		k.SetArg("size", size.Sub(k.Arg("advance")))
	})
}

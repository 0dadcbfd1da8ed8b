package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("functions", functions) }

// A formula computes a function of a batch. It calls x each time that it needs
// the argument, since loading it again is cheaper than holding its registers.
type formula func(x func() batch) batch

// functions describes the elementwise functions of a float32.
func functions(f *vm.File) {
	simple := func(op func(vm.Vec) vm.Vec) formula { return func(x func() batch) batch { return x().apply(op) } }
	function(f, "Abs", "|x|", 4, func(x func() batch) batch { return x().abs() })
	function(f, "Relu", "max(x, 0), or NaN for NaN", 4, simple(relu))
	function(f, "Sqrt", "the square root of x", 4, simple(vm.Vec.Sqrt))
	function(f, "Rsqrt", "1/sqrt(x)", 4, simple(rsqrt))
	function(f, "Exp", "e^x", 4, func(x func() batch) batch { return exp(x()) })
	function(f, "Log", "the natural logarithm of x", 3, logarithm)
	function(f, "Erf", "the error function of x", 3, erf)
	function(f, "Tanh", "the hyperbolic tangent of x", 4, tanh)
	function(f, "Sigmoid", "1/(1 + e^-x)", 4, sigmoid)
	function(f, "Silu", "x·sigmoid(x)", 4, silu)
	function(f, "Gelu", "x times the normal distribution function of x", 6, gelu)
	function(f, "GeluTanh", "the approximation of gelu that uses tanh", 4, geluTanh)

	broadcastBinary(f, vm.F32, "Div", "x / y", vm.Vec.Div)
	broadcastBinary(f, vm.F32, "Maximum", "max(x, y), as in Go", vm.Vec.Max)
	broadcastBinary(f, vm.F32, "Minimum", "min(x, y), as in Go", vm.Vec.Min)
	f.Func("ClipF32(dst, x []float32, low, high float32)", "sets dst to min(max(x, low), high).", func(k *vm.Kernel) {
		dst, x, low, high := k.Array(vm.F32, "dst"), k.Array(vm.F32, "x"), k.SplatArg("low"), k.SplatArg("high")
		k.Each(k.Len("dst"), mapUnroll, []vm.Array{dst, x}, func(s vm.Span) { s.Store(dst, s.Load(x).Max(low).Min(high)) })
	}).AnyWidth()
}

// function describes one, with batches of width vectors for every 16 that can be live.
func function(f *vm.File, name, result string, width int, of formula) {
	f.Func(name+"F32(dst, x []float32)", "sets dst, which may be x, to "+result+".", func(k *vm.Kernel) {
		dst, x := k.Array(vm.F32, "dst"), k.Array(vm.F32, "x")
		eachStretch(k, k.Len("dst"), width*k.Vecs/vm.AVX2.Vecs, []vm.Array{dst, x}, func(s stretch) {
			s.store(dst, of(func() batch { return s.load(x) }))
		})
	}).AnyWidth()
}

func relu(x vm.Vec) vm.Vec { return x.AndNot(x.Le(x.Kernel().Zero(x.Type))) }

func rsqrt(x vm.Vec) vm.Vec { return x.Kernel().Const(x.Type, 1).Div(x.Sqrt()) }

// withSignOf gives magnitudes the signs of x.
func withSignOf(magnitudes, x batch) batch {
	return magnitudes.zip(vm.Vec.Or, x.with(vm.Vec.And, math.Copysign(0, -1)))
}

// logarithm splits x into 2^e·(1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
func logarithm(x func() batch) batch {
	first := x()
	k := first.kernel()
	constant := func(value float64) vm.Vec { return k.Const(vm.F32, value) }
	e, f := make(batch, len(first)), make(batch, len(first))
	for i, v := range first {
		subnormal := v.Lt(constant(0x1p-126))
		bits := subnormal.Select(v.Mul(constant(1<<fractionBits)), v).As(vm.I32)
		exponent := bits.Sub(constant(math.Sqrt2 / 2).As(vm.I32)).Shr(fractionBits)
		f[i] = bits.Sub(exponent.Shl(fractionBits)).As(vm.F32).Sub(constant(1))
		e[i] = exponent.ToFloat().Sub(subnormal.And(constant(fractionBits)))
	}
	// (log(1 + f) - f)/f², within 0.3ε of log(1 + f).
	tail := f.polynomial(-0.4999999, 0.33333948, -0.25001782, 0.19962151, -0.16570109, 0.14916925, -0.1430936, 0.087394305)
	logs := f.build(func(i int) vm.Vec { return f[i].AddMul(f[i].Mul(f[i]), tail[i]).AddMul(e[i], constant(math.Ln2)) })
	return logs.zip(func(y, x vm.Vec) vm.Vec {
		y = x.Lt(constant(math.Inf(1))).Select(y, x)
		return x.Eq(k.Zero(vm.F32)).Select(constant(math.Inf(-1)), y).Or(x.Lt(k.Zero(vm.F32)))
	}, x())
}

func erf(x func() batch) batch {
	// log2(erfc(a)) from 1 to 4, within 0.2ε of erf(a). Further on erf rounds to 1.
	a := x().abs().with(vm.Vec.AtMost, 4)
	erfc := exp2(a.polynomial(-0.003778656, -1.6123867, -0.9438688, -0.12811099, 0.02139787, -0.0016695263))
	far := erfc.with(func(v, one vm.Vec) vm.Vec { return one.Sub(v) }, 1)

	// erf(a)/a - 1 as a function of a², up to 1, within 0.4ε.
	a = x().abs()
	near := a.zip(vm.Vec.Mul, a).polynomial(0.12837912, -0.37612325, 0.11280175, -0.026711227, 0.004917484, -0.00056312163)
	one := a.kernel().Const(vm.F32, 1)
	return withSignOf(a.build(func(i int) vm.Vec { return a[i].Ge(one).Select(far[i], near[i].MulAdd(a[i], a[i])) }), x())
}

// tanh is m/(m + 2) for m = e^2|x| - 1, which is found without cancellation.
func tanh(x func() batch) batch {
	a := x().abs().with(vm.Vec.AtMost, 10)
	n, r := reduceByLn2(a.zip(vm.Vec.Add, a), exponentBias, math.Ln2)
	m := r.polynomial(expTail()...).zip(func(tail, r vm.Vec) vm.Vec { return tail.Mul(r).MulAdd(r, r) }, r)
	one := a.kernel().Const(vm.F32, 1)
	m = m.zip(func(m, scale vm.Vec) vm.Vec { return m.MulAdd(scale, scale.Sub(one)) }, n.apply(powerOfTwo))
	return withSignOf(m.zip(vm.Vec.Div, m.with(vm.Vec.Add, 2)), x())
}

// sigmoid scales both sides of its fraction down, so that e^-x stays finite for
// as long as the result is above 0.
func sigmoid(x func() batch) batch {
	const gain = -32
	negated := x().with(vm.Vec.Xor, math.Copysign(0, -1)).with(vm.Vec.AtLeast, -20).with(vm.Vec.AtMost, 105)
	n, r := reduceByLn2(negated, exponentBias+gain, ln2High, ln2Low)
	p := shortExp(r)
	one := p.kernel().Const(vm.F32, math.Ldexp(1, gain))
	return p.zip(func(p, n vm.Vec) vm.Vec { return one.Div(p.MulAdd(powerOfTwo(n), one)) }, n)
}

// gated is x/(1 + 2^power).
func gated(x func() batch, power batch) batch {
	const negligible = -30
	divisor := exp2(power.with(vm.Vec.AtLeast, negligible).with(vm.Vec.AtMost, 128)).with(vm.Vec.Add, 1)
	return x().zip(vm.Vec.Div, divisor)
}

func silu(x func() batch) batch { return gated(x, x().with(vm.Vec.Mul, -math.Log2E)) }

// geluTanh uses (1 + tanh u)/2 = sigmoid(2u).
func geluTanh(x func() batch) batch {
	const slope = -2 * math.Sqrt2 / math.SqrtPi * math.Log2E
	v := x()
	return gated(x, v.zip(vm.Vec.Mul, v).polynomial(slope, slope*0.044715).zip(vm.Vec.Mul, v))
}

// gelu fits the eighth root of the normal distribution's tail. That is gentle
// enough for one short polynomial, with no exponential and no division.
func gelu(x func() batch) batch {
	// Φ(-a)^(1/8), within 1.4ε of max(a, 1/2)·Φ(-a). At 6 the tail is lost in rounding.
	root := x().abs().with(vm.Vec.AtMost, 6).polynomial(
		0.9170041, -0.0914612, -0.031901725, -0.0007408741, 0.0015913503, -2.4232055e-05, -3.886768e-05, 3.4912382e-06)
	for range 2 {
		root = root.zip(vm.Vec.Mul, root)
	}
	k := root.kernel()
	half, sign := k.Const(vm.F32, 0.5), k.Const(vm.F32, math.Copysign(0, -1))
	return root.apply(func(v vm.Vec) vm.Vec { return half.SubMul(v, v) }).zip(func(middle, x vm.Vec) vm.Vec {
		return middle.Xor(x.And(sign)).Add(half).Mul(x)
	}, x())
}

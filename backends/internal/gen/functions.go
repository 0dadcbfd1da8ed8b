package main

import (
	"math"

	"github.com/opkit/opkit/backends/internal/gen/vm"
)

func init() { family("functions", functions) }

// A formula computes a function of a batch of F32 or F64 lanes.
type formula func(x source) batch

var (
	geluOperation     = unaryOperation("gelu", gelu).inBatchesOf(4)
	geluTanhOperation = unaryOperation("gelu_tanh", geluTanh).inBatchesOf(4)
	siluOperation     = unaryOperation("silu", silu).inBatchesOf(4)
)

// functions describes those that take polynomials, in every float dtype.
func functions(f *vm.File) {
	for _, op := range []operation{
		unaryOperation("exp", func(x source) batch { return exp(x()) }).inBatchesOf(4),
		unaryOperation("expm1", expm1).inBatchesOf(4),
		unaryOperation("erf", erf).inBatchesOf(3),
		unaryOperation("tanh", tanh).inBatchesOf(4),
		unaryOperation("sigmoid", sigmoid).inBatchesOf(4),
		unaryOperation("sin", sine).inBatchesOf(4),
		unaryOperation("cos", cosine).inBatchesOf(4),
		tunedOperation("elu", 1, elu).inBatchesOf(4),
		tunedOperation("softplus", 2, softplus).inBatchesOf(3),
		siluOperation, geluTanhOperation,
	} {
		op.define(f, floatDTypes...)
	}
	for _, op := range []operation{
		unaryOperation("log", logarithm).inBatchesOf(3), unaryOperation("log1p", log1p).inBatchesOf(3), geluOperation.inBatchesOf(6),
	} {
		op.define(f, f16, bf16, f32)
		op.inBatchesOf((op.width+1)/2).define(f, f64) // whose formulas hold more values
	}
}

func rsqrt(x vm.Vec) vm.Vec { return x.Kernel().Const(x.Type, 1).Div(x.Sqrt()) }

func signsOf(x batch) batch { return x.with(vm.Vec.And, math.Copysign(0, -1)) }

func negated(x batch) batch { return x.with(vm.Vec.Xor, math.Copysign(0, -1)) }

// withSignOf gives magnitudes the signs of x.
func withSignOf(magnitudes, x batch) batch { return magnitudes.zip(vm.Vec.Or, signsOf(x)) }

func erf(x source) batch {
	far := erfcFromOne(x().abs()).with(func(v, one vm.Vec) vm.Vec { return one.Sub(v) }, 1)

	// erf(a)/a - 1 as a function of a², up to 1, within 0.4ε.
	a := x().abs()
	near := a.zip(vm.Vec.Mul, a).polynomial(map[vm.Type][]float64{
		vm.F32: {0.12837912, -0.37612325, 0.11280175, -0.026711227, 0.004917484, -0.00056312163},
		vm.F64: {
			0.12837916709551256, -0.3761263890318355, 0.11283791670945252, -0.02686617064327602, 0.005223977607422187, -0.0008548325989648575,
			0.00012055295319387507, -1.4924744647508834e-05, 1.6447517539572109e-06, -1.6209175224775485e-07, 1.3722974672928604e-08, -7.80118811233557e-10,
		},
	}[a[0].Type]...)
	one := a.constant(1)
	return withSignOf(a.build(func(i int) vm.Vec { return a[i].Ge(one).Select(far[i], near[i].MulAdd(a[i], a[i])) }), x())
}

// erfcFromOne is within 0.2ε of 1 - erf(a), for a >= 1. It fits the logarithm, as far as erf does not round to 1.
func erfcFromOne(a batch) batch {
	if a[0].Type == vm.F32 {
		return exp2(a.with(vm.Vec.AtMost, 4).polynomial(-0.003778656, -1.6123867, -0.9438688, -0.12811099, 0.02139787, -0.0016695263))
	}
	return expOfNegative(a.with(vm.Vec.AtMost, 6).with(vm.Vec.Sub, 1).polynomial(
		-1.8496055099332485, -2.638967514234725, -0.8431072563621805, -0.04156109796687353, 0.010033824552726184, -0.0019778972350774087,
		0.0002373001815263618, 2.6341319209871823e-05, -2.7286452483359645e-05, 9.793599786454814e-06, -2.256275522546964e-06, 2.973462574024468e-07,
		7.823044482198065e-09, -1.3832745885566394e-08, 3.1989331826758883e-09, -3.6266596718059173e-10, 1.7406228828121677e-11), 0)
}

// tanh is m/(m + 2) for m = e^2|x| - 1.
func tanh(x source) batch {
	a := x().abs()
	a = a.with(vm.Vec.AtMost, map[vm.Type]float64{vm.F32: 10, vm.F64: 20}[a[0].Type])
	m := scaledExpm1(a.zip(vm.Vec.Add, a), 0, math.Ln2)
	return withSignOf(m.zip(vm.Vec.Div, m.with(vm.Vec.Add, 2)), x())
}

// sigmoid scales both sides of its fraction down, so that e^-x stays finite for
// as long as the result is above 0.
func sigmoid(x source) batch {
	v := negated(x())
	p, size := precisionOf(v), float64(v[0].Type.Size())
	gain, negligible := -8*size, -5*size
	n, r := reduceByLn2(v.with(vm.Vec.AtLeast, negligible).with(vm.Vec.AtMost, 1-p.underflow), p.bias+gain, p.ln2...)
	e := shortExp(r)
	one := e.constant(math.Exp2(gain))
	return e.zip(func(e, n vm.Vec) vm.Vec { return one.Div(e.MulAdd(powerOfTwo(n), one)) }, n)
}

// gated is x/(1 + 2^power).
func gated(x source, power batch) batch {
	var e batch
	if power[0].Type == vm.F32 {
		const negligible = -30
		e = exp2(power.with(vm.Vec.AtLeast, negligible).with(vm.Vec.AtMost, 128))
	} else {
		e = exp(power.with(vm.Vec.Mul, math.Ln2))
	}
	divisor := e.with(vm.Vec.Add, 1)
	return x().zip(vm.Vec.Div, divisor)
}

func silu(x source) batch { return gated(x, x().with(vm.Vec.Mul, -math.Log2E)) }

// geluTanh uses (1 + tanh u)/2 = sigmoid(2u).
func geluTanh(x source) batch {
	const slope = -2 * math.Sqrt2 / math.SqrtPi * math.Log2E
	v := x()
	return gated(x, v.zip(vm.Vec.Mul, v).polynomial(slope, slope*0.044715).zip(vm.Vec.Mul, v))
}

// gelu fits the eighth root of the normal distribution's tail, for float32. That is gentle
// enough for one short polynomial, with no exponential and no division.
func gelu(x source) batch {
	a := x()
	if a[0].Type == vm.F64 {
		return erf(func() batch { return x().with(vm.Vec.Mul, 1/math.Sqrt2) }).polynomial(0.5, 0.5).zip(vm.Vec.Mul, x())
	}
	// Φ(-a)^(1/8), within 1.4ε of max(a, 1/2)·Φ(-a). At 6 the tail is lost in rounding.
	root := a.abs().with(vm.Vec.AtMost, 6).polynomial(
		0.9170041, -0.0914612, -0.031901725, -0.0007408741, 0.0015913503, -2.4232055e-05, -3.886768e-05, 3.4912382e-06)
	for range 2 {
		root = root.zip(vm.Vec.Mul, root)
	}
	half, sign := root.constant(0.5), root.constant(math.Copysign(0, -1))
	return root.apply(func(v vm.Vec) vm.Vec { return half.SubMul(v, v) }).zip(func(middle, x vm.Vec) vm.Vec {
		return middle.Xor(x.And(sign)).Add(half).Mul(x)
	}, x())
}

// elu takes x and alpha.
func elu(in []source) batch {
	x := in[0]()
	below := scaledExpm1(x.with(vm.Vec.AtLeast, -40).each(vm.Vec.Smaller, x.zero()), 0, math.Ln2).zip(vm.Vec.Mul, in[1]())
	x = in[0]()
	return x.each(vm.Vec.Lt, x.zero()).choose(below, x)
}

// softplus takes x, beta and the threshold.
func softplus(in []source) batch {
	scaled := func() batch { return in[0]().zip(vm.Vec.Mul, in[1]()) }
	small := expOfNegative(negated(scaled().abs()), 0)
	// log(1 + small) is 2·atanh(s), and so keeps the digits of a tiny result.
	s := small.zip(vm.Vec.Div, small.with(vm.Vec.Add, 2))
	bend := s.zip(vm.Vec.Mul, s).polynomial(map[vm.Type][]float64{
		vm.F32: {2, 0.6666631, 0.40025115, 0.2795767, 0.28191537},
		vm.F64: {
			2, 0.6666666666666613, 0.4000000000019294, 0.28571428544623756, 0.222222241293954, 0.18181739195862462,
			0.1538664755611425, 0.1329994935793531, 0.12113420281201372, 0.08310724684903509, 0.17068987880347758,
		},
	}[s[0].Type]...).zip(vm.Vec.Mul, s)
	smooth := scaled().apply(relu).zip(vm.Vec.Add, bend).zip(vm.Vec.Div, in[1]())
	return scaled().zip(vm.Vec.Gt, in[2]()).choose(in[0](), smooth)
}

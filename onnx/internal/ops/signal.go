package ops

import (
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func signalOps() lower.Table {
	return lower.Table{
		"HannWindow":      func(b *builder, n *node) { cosineWindow(b, n, 0.5, -0.5) },
		"BlackmanWindow":  func(b *builder, n *node) { cosineWindow(b, n, 0.42, -0.5, 0.08) },
		"HammingWindow":   hammingWindow,
		"DFT":             dft,
		"STFT":            stft,
		"MelWeightMatrix": melWeightMatrix,
	}
}

func hammingWindow(b *builder, n *node) {
	if n.Version < 29 {
		cosineWindow(b, n, 25.0/46, -21.0/46)
	} else {
		cosineWindow(b, n, n.Float("alpha", 0.54), -n.Float("beta", 0.46))
	}
}

// cosineWindow adds to a constant the cosines of one period, of two, and so on, each with a weight.
func cosineWindow(b *builder, n *node, constant float64, weights ...float64) {
	periodic, dtype := n.Bool("periodic", true), n.ElementType("output_datatype", attr.Float32)
	size := compose.AsSingle(b, n.In(0))
	period := b.Cast(size, attr.Float64)
	if !periodic {
		period = b.Subtract(period, compose.Scalar(b, attr.Float64, 1))
	}
	turns, window := b.Divide(floatsUpTo(b, size), period), compose.Scalar(b, attr.Float64, constant)
	for i, weight := range weights {
		window = b.Add(window, b.Scale(b.Cos(b.Scale(turns, 2*math.Pi*float64(i+1))), weight))
	}
	n.Return(compose.AsDType(b, window, dtype))
}

// signalOf turns a last axis of one or two parts into real or complex numbers.
func signalOf(b *builder, n *node, x value, parts int) value {
	switch x = compose.AsDType(b, x, workingFloat(x.Meta().DType)); parts {
	case 1:
		return b.Squeeze(x, []int{-1})
	case 2:
		return b.AsComplex(x)
	}
	n.Invalid("the signal's last dim is %d; want 1 for real numbers, or 2 for complex ones", parts)
	return value{}
}

// spectrumOf transforms a signal along an axis, and gives the parts along a new last one.
func spectrumOf(b *builder, n *node, signal value, axis int, forward, onesided bool) value {
	direction := opkit.Attr("forward", forward)
	if signal.Meta().DType.IsFloat() {
		return b.AsReal(b.FFTR2C(signal, []int{axis}, direction, opkit.Attr("onesided", onesided)))
	}
	if onesided {
		n.Invalid("a complex signal has no one-sided spectrum; want onesided=0")
	}
	return b.AsReal(b.FFTC2C(signal, []int{axis}, direction))
}

func dft(b *builder, n *node) {
	inverse, onesided, axis := n.Bool("inverse", false), n.Bool("onesided", false), -2
	if n.Version < 20 {
		axis = n.Int("axis", 1)
	}
	dtype, rank := n.DType(0), n.Rank(0)
	toSignal := inverse && onesided
	expected := compose.Ranked(dtype, rank)
	if expected.Dims[n.Axis(-1, rank)] = 2; toSignal {
		expected.Dims[rank-1] = 1
	}
	n.Expect(expected)
	if n.Given(2) {
		axis = n.ConstInt(2)
	}
	if axis = n.Axis(axis, rank); axis == rank-1 {
		n.Invalid("axis %d holds the parts of each number; want an earlier one", axis)
	}
	x := signalOf(b, n, n.In(0), n.Dim(0, -1))
	if toSignal {
		n.Return(compose.AsDType(b, realSignal(b, n, x, axis), dtype))
		return
	}
	if n.Given(1) {
		paddings := make([]int, 2*(rank-1))
		paddings[2*axis+1] = 1
		missing := b.Subtract(compose.AsDType(b, compose.AsSingle(b, n.In(1)), attr.Int64), compose.AxisLength(b, x, axis))
		x = b.Pad(x, nil, opkit.Attr("paddings", b.Multiply(compose.Ints(b, paddings...), missing)))
	}
	n.Return(compose.AsDType(b, spectrumOf(b, n, x, axis, !inverse, onesided), dtype))
}

// realSignal is the inverse DFT of a one-sided spectrum.
func realSignal(b *builder, n *node, spectrum value, axis int) value {
	if spectrum.Meta().DType.IsFloat() {
		n.Invalid("a one-sided spectrum must be complex")
	}
	length := 0
	if n.Given(1) {
		if length = n.ConstInt(1); length < 1 {
			n.Invalid("dft_length is %d; want 1 or more", length)
		}
	}
	return compose.WithTrailingAxes(b, b.FFTC2R(spectrum, []int{axis}, opkit.Attr("last_dim_size", length)), 1)
}

func stft(b *builder, n *node) {
	onesided := n.Bool("onesided", true)
	x, dtype, parts := n.In(0), n.DType(0), 1
	expected := compose.Ranked(dtype, 4)
	expected.Dims[3] = 2
	n.Expect(expected)
	switch n.Rank(0) {
	case 2: // as PyTorch writes a real signal
		x = compose.WithTrailingAxes(b, x, 1)
	case 3:
		parts = n.Dim(0, 2)
	default:
		n.Invalid("the signal has rank %d; want [batch, length, parts]", n.Rank(0))
	}
	total := compose.AxisLength(b, x, 1)
	length := total
	if n.Given(3) {
		length = compose.AsDType(b, compose.AsSingle(b, n.In(3)), attr.Int64)
	} else if n.Given(2) {
		length = compose.AxisLength(b, n.In(2), 0)
	}
	end := b.Add(b.Subtract(total, length), compose.Scalar(b, attr.Int64, 1))
	starts := b.Arange(0, end, opkit.Attr("step", compose.AsSingle(b, n.In(1))), opkit.Attr("dtype", attr.Int64))
	places := b.Add(compose.WithTrailingAxes(b, starts, 1), compose.CountUpTo(b, length))
	frames := b.Gather(compose.AsDType(b, x, workingFloat(dtype)), places, opkit.Attr("axis", 1))
	if n.Given(2) {
		frames = b.Multiply(frames, compose.WithTrailingAxes(b, n.In(2), 1))
	}
	n.Return(compose.AsDType(b, spectrumOf(b, n, signalOf(b, n, frames, parts), 2, true, onesided), dtype))
}

// melWeightMatrix gives triangles whose corners are whole bins, evenly spaced on the mel scale.
func melWeightMatrix(b *builder, n *node) {
	const melBreak = 700 // hertz; the scale's other constant cancels
	dtype := n.ElementType("output_datatype", attr.Float32)
	input := func(i int) value { return compose.AsDType(b, compose.AsSingle(b, n.In(i)), attr.Float64) }
	number := func(x float64) value { return compose.Scalar(b, attr.Float64, x) }
	mel := func(hertz value) value { return b.Log1p(b.Divide(hertz, number(melBreak))) }
	bands, length, rate, lowest, highest := input(0), input(1), input(2), mel(input(3)), mel(input(4))

	step := b.Divide(b.Subtract(highest, lowest), b.Add(bands, number(2)))
	corners := func(offset float64) value {
		steps := b.Add(floatsUpTo(b, bands), number(offset))
		hertz := b.Scale(b.Expm1(b.Add(b.Multiply(steps, step), lowest)), melBreak)
		return b.FloorDivide(b.Multiply(b.Add(length, number(1)), hertz), rate)
	}
	left, peak, right := corners(0), corners(1), corners(2)
	bins := compose.WithTrailingAxes(b, floatsUpTo(b, b.Add(b.FloorDivide(length, number(2)), number(1))), 1)
	rising := b.Divide(b.Subtract(bins, left), b.Subtract(peak, left))
	falling := b.Divide(b.Subtract(right, bins), b.Subtract(right, peak))
	// A side of no width is infinite, except at the peak.
	weights := b.Where(b.Equal(bins, peak), number(1), b.Relu(b.Minimum(rising, falling)))
	n.Return(compose.AsDType(b, weights, dtype))
}

// floatsUpTo is compose.CountUpTo in float64.
func floatsUpTo(b *builder, end value) value {
	return b.Arange(0, end, opkit.Attr("dtype", attr.Float64))
}

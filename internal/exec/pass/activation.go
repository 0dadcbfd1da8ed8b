package pass

import (
	"math"

	"github.com/opkit/opkit/meta"
)

var x = variable(varX)

// activations are functions of x, as exporters spell them out.
var activations = []struct {
	spelling pattern
	op       string
	attrs    meta.Attrs
}{
	{product(0.5, plus(op("erf", times(x, 1/math.Sqrt2)), 1), x), "gelu", nil},
	{product(0.5, plus(op("tanh", cubicOfGelu), 1), x), "gelu", meta.Attrs{with("approximate", true)}},
	{product(1, op("sigmoid", x), x), "silu", nil},
	{product(1, opIf("hardsigmoid", hasSlopeOfHardSwish, x), x), "hardswish", nil},
	{product(1.0/6, opIf("clip", clipsToSix, plus(x, 3)), x), "hardswish", nil},
}

const geluSlope, geluCubic = math.Sqrt2 / math.SqrtPi, 0.044715

var cubicOfGelu = either(
	times(commuting("add", x, monomial(geluCubic, x, 3)), geluSlope),
	product(geluSlope, x, plus(monomial(geluCubic, x, 2), 1)),
)

func hasSlopeOfHardSwish(_ *match, n *node) bool {
	return near(n.Attrs.Float("slope"), 1.0/6) && n.Attrs.Float("offset") == 0.5
}

func clipsToSix(_ *match, n *node) bool {
	return n.Attrs.Scalar("min").Float() == 0 && n.Attrs.Scalar("max").Float() == 6
}

func recognizeActivation(r *rewriter, n *node) bool {
	if n.Op != "multiply" && n.Op != "divide" && n.Op != "scale" || !r.meta(n.Out[0]).DType.IsFloat() {
		return false
	}
	for _, a := range activations {
		if m, ok := r.find(n, a.spelling); ok {
			return m.become(call(n.Label, a.op, []value{m.bound[varX]}, a.attrs...))
		}
	}
	return false
}

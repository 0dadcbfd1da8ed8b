package cases

import "slices"

func rectifierCases() table {
	function := functionLines("", "")
	return table{
		"leaky_relu":  specialUnary("x=[259]{,~special} negative_slope={0,0.1,-1,3}"),
		"elu":         append(slices.Clone(function), "x=[259] alpha={0,1.67,-2}"),
		"softplus":    append(slices.Clone(function), "x=[259]~-30..30 beta={0.5,3,-1} threshold={1,20,inf}"),
		"hardsigmoid": specialUnary("x=[1031]~-6..6 slope={0.2,0.1666667,-1} offset={0.5,0}"),
		"hardswish":   specialUnary("x=[1031]~-6..6"),
		"prelu": {
			"x=[2,3,11] alpha=[3,1]",
			"N=" + tails + " x=[$N]~special alpha={[],[$N]~special}",
			"x={[],[3,0,1],[2,3,4,5]@NHWC} alpha={[],[5]}",
			"x=[3,50001] alpha={[],[3,1],[50001]}",
		},
	}
}

package cases

import "slices"

func roundingCases() table {
	rounding := specialUnary("x=:[-2.5,-1.5,-0.5,-0.0,0.5,1.5,2.5,0.49999997,8388607.5]", "x=[1031]~-3000..3000")
	return table{
		"floor": rounding, "ceil": rounding, "trunc": rounding, "sign": specialUnary("x=[67]~ties"),
		"round": append(slices.Clone(rounding), "x=[259]{~-3000..3000,~special} decimals={-38,-2,1,3,38}"),
	}
}

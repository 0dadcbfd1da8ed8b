package cases

import "slices"

func divisionCases() table {
	division := append(binaryLines("~nonzero"),
		"only=floats N={5,1031} x=[$N]~special y=[$N]~special",
		"x=[259]~-9..9 y=[259]~1..4",
		"only=int8,int16,int32,int64 x=[67]~special y=:[-1]",
		"only=integers x=[2,3] y=:[1,0,2] fails",
	)
	return table{
		"divide": append(binaryLines("~nonzero"),
			"only=floats,complexes N={5,1031} x=[$N]~special y=[$N]~special",
			"only=int8,int16,int32,int64 x=[67]~special y=:[-1]",
			"only=integers x=[2,3] y=:[1,0,2] fails",
		),
		"floor_divide": division, "remainder": division, "fmod": division,
		"elementwise_pow": slices.Concat(binaryLines("~ties"), specialPairs(), []string{"x=[1031]{~positive,~-3..4} y=[1031]~-9..9"}),
		"pow": append(unaryLines(" y=3"),
			"x=[259]~special y={0,1,2,3,-1,-2,0.5,-0.5,inf,nan}", "x=[1031]~positive y={1.5,0.3,-2.7,31}"),
	}
}

package cases

import "slices"

func functionCases() table {
	function := functionLines("", "")
	periodic := append(slices.Clone(function), "x=[2053]~-60000..60000", "only=bfloat16,float32,float64 x=[2053]{~-1e9..1e9,~-1e30..1e30}")
	return table{
		"sqrt": functionLines("~positive", ""), "rsqrt": functionLines("~positive", ""),
		"log": append(functionLines("~positive", ""), "x=[2053]{~0.9..1.1,~1..60000}"),
		"exp": function, "erf": function,
		"sin": periodic, "cos": periodic, "tan": periodic, "asin": function, "acos": function, "atan": function,
		"sinh": function, "cosh": function, "asinh": function, "acosh": function, "atanh": function,
		"log1p": function, "expm1": function, "reciprocal": function,
	}
}

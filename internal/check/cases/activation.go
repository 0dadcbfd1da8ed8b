package cases

func activationCases() table {
	function := functionLines("", "")
	return table{
		"relu": specialUnary(), "tanh": function, "sigmoid": function, "silu": function,
		"gelu": functionLines("", " approximate={false,true}"),
	}
}

package cases

func arithmeticCases() table {
	binary := append(binaryLines(""), specialPairs()...)
	return table{
		"add": binary, "subtract": binary, "multiply": binary, "add_relu": binary,
		"scale": append(unaryLines(" scale=3 bias=2"),
			"x=[{5,67}] scale={3,0.3} bias={0,7,-0.7} bias_after_scale={true,false}",
			"x=[259]~special scale={0,-1,1,3,inf} bias={0,1}",
			"x=[67] scale=0.3+2j bias={0,1-1j}",
		),
	}
}

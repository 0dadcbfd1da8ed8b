package cases

func rangeCases() table {
	return table{
		"abs": specialUnary(), "maximum": comparingLines(), "minimum": comparingLines(),
		"clip": append(unaryLines(" min=0 max=1"), "x=[259]~special {min=-1,min=0,} {max=0,max=1.5,}"),
	}
}

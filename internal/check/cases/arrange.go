package cases

func arrangeCases() table {
	return table{
		"shape": {"input={[2,3],[],[0,5],[2,3,4,5]@NHWC}"},
	}
}

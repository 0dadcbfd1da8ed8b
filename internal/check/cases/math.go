package cases

func mathCases() table { return nil }

package cases

func networkCases() table { return nil }

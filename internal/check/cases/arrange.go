package cases

func arrangeCases() table { return nil }

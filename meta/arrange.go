package meta

func arrangeOps() []*Op { return nil }

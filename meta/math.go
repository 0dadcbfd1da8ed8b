package meta

func mathOps() []*Op { return nil }

package meta

func networkOps() []*Op { return nil }

//go:build !linux

package scratch

func adviseHugePages(_, _ uintptr) {}

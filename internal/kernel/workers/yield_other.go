//go:build !linux

package workers

import "runtime"

// Yield offers this core to another goroutine.
func Yield() { runtime.Gosched() }

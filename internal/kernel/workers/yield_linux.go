package workers

import "golang.org/x/sys/unix"

// Yield offers this core to another thread. It is hidden from Go's scheduler,
// which would otherwise wake a thread of its own to take over.
func Yield() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

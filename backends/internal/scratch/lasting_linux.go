package scratch

import "golang.org/x/sys/unix"

// adviseHugePages rounds outward, so that constants next to each other share a page. Their other neighbours are Go's heap too.
func adviseHugePages(first, end uintptr) {
	const hugePage = 2 << 20
	first &^= hugePage - 1
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, first, (end-first+hugePage-1)&^(hugePage-1), unix.MADV_HUGEPAGE) // Small pages serve as well.
}

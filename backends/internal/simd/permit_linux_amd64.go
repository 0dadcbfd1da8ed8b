package simd

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"
)

// PermitTiles asks the system to let this process use AMX. Linux refuses if any thread's signal stack is too small
// for the tiles. Go's have 32 KiB, which is enough, but a C library in the process may have made its own.
var PermitTiles = sync.OnceValue(func() error {
	const requestPermission, tileData = 0x1023, 18
	if _, _, errno := unix.Syscall(unix.SYS_ARCH_PRCTL, requestPermission, tileData, 0); errno != 0 {
		return fmt.Errorf("the system does not permit AMX, or a signal stack is too small for it: %w", errno)
	}
	return nil
})

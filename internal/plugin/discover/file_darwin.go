package discover

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const readOnlyMount = unix.MNT_RDONLY

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }

package discover

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const readOnlyMount = unix.ST_RDONLY

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

package shm

import (
	"os"

	"golang.org/x/sys/unix"
)

// createFile makes a memfd, which escapes the small /dev/shm of containers. The
// seals stop a plugin from truncating it, which would kill the host with SIGBUS.
func createFile(size int) (*os.File, error) {
	fd, err := unix.MemfdCreate("opkit", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), "memfd:opkit")
	if err = f.Truncate(int64(size)); err == nil {
		_, err = unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// prepare asks for huge pages, which cost far less than faulting in small ones.
// MADV_COLLAPSE works even where shmem_enabled is "never", but it skips empty
// ranges, so each huge page is seeded with one small one.
func (r *Region) prepare(offset, size int) error {
	start, end := (offset+HugePage-1)&^(HugePage-1), (offset+size)&^(HugePage-1)
	if start >= end {
		return nil
	}
	data := r.data[start:end]
	for i := 0; i < len(data); i += HugePage {
		data[i] = 0
	}
	_ = unix.Madvise(data, unix.MADV_COLLAPSE) // Small pages serve as well.
	return nil
}

func punchHole(f *os.File, offset, size int64) error {
	return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, size)
}

// omitFromCoreDumps keeps a crash from reading, and so allocating, every page.
func omitFromCoreDumps(data []byte) { _ = unix.Madvise(data, unix.MADV_DONTDUMP) }

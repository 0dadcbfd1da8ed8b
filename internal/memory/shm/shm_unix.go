//go:build linux || darwin

package shm

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	readWrite = unix.PROT_READ | unix.PROT_WRITE
	private   = unix.MAP_PRIVATE | unix.MAP_ANON | unix.MAP_NORESERVE
	noFile    = -1
)

func create(size int) (*Region, error) {
	f, err := createFile(size)
	if err != nil {
		// A sandbox, a limit on file size or a read-only disk. Everything but
		// sharing still works.
		return mapAligned(nil, size)
	}
	r, err := mapAligned(f, size)
	if err != nil {
		f.Close()
	}
	return r, err
}

func mapFile(f *os.File, size int) (*Region, error) {
	unix.CloseOnExec(int(f.Fd()))
	return mapAligned(f, size)
}

// mapAligned maps f, or private memory if f is nil. Huge pages need an aligned
// address, which mmap does not promise, so it reserves a little more than size
// and maps over the aligned part.
func mapAligned(f *os.File, size int) (*Region, error) {
	align := os.Getpagesize()
	if size >= HugePage {
		align = HugePage
	}
	reserved, err := unix.Mmap(noFile, 0, size+align, unix.PROT_NONE, private)
	if err != nil {
		return nil, err
	}
	unmap := func() error { return unix.Munmap(reserved) }
	skip := int(-uintptr(unsafe.Pointer(&reserved[0])) % uintptr(align))
	data := reserved[skip : skip+size : skip+size]
	if err := mapOver(data, f); err != nil {
		_ = unmap() // The first error is the one to report.
		return nil, err
	}
	omitFromCoreDumps(data)
	return newRegion(data, f, unmap), nil
}

// mapOver replaces the mapping of data with f, or with fresh private memory.
func mapOver(data []byte, f *os.File) error {
	fd, flags := noFile, private
	if f != nil {
		fd, flags = int(f.Fd()), unix.MAP_SHARED
	}
	_, err := unix.MmapPtr(fd, 0, unsafe.Pointer(&data[0]), uintptr(len(data)), readWrite, flags|unix.MAP_FIXED)
	return err
}

func (r *Region) discard(offset, size int) error {
	if r.file == nil {
		data := r.data[offset : offset+size]
		defer omitFromCoreDumps(data) // as its neighbours are, so that the mappings merge
		return mapOver(data, nil)
	}
	return punchHole(r.file, int64(offset), int64(size))
}

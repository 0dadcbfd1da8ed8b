package shm

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// create reserves private address space. Windows charges for memory when it is
// committed, so that is left to prepare.
func create(size int) (*Region, error) {
	base, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	data := unsafe.Slice((*byte)(unsafe.Add(nil, base)), size)
	return newRegion(data, nil, func() error { return windows.VirtualFree(base, 0, windows.MEM_RELEASE) }), nil
}

func mapFile(*os.File, int) (*Region, error) { return nil, errors.ErrUnsupported }

func (r *Region) prepare(offset, size int) error {
	_, err := windows.VirtualAlloc(address(r.data[offset:]), uintptr(size), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err
}

func (r *Region) discard(offset, size int) error {
	return windows.VirtualFree(address(r.data[offset:]), uintptr(size), windows.MEM_DECOMMIT)
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

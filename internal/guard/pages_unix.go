//go:build unix

package guard

import "golang.org/x/sys/unix"

// Faults says whether this system has no-access pages, and so catches stray reads.
const Faults = true

func newMapping(size, page int) (mapping, error) {
	all, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return mapping{}, err
	}
	m := mapping{all: all, room: all[page : page+size]}
	if err := unix.Mprotect(m.room, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		m.free()
		return mapping{}, err
	}
	return m, nil
}

func (m mapping) free() { _ = unix.Munmap(m.all) } // It fails only for memory that is not mapped.

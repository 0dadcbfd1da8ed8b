//go:build unix

package guard

import "golang.org/x/sys/unix"

// Faults says whether this system has no-access pages, and so catches stray reads.
const Faults = true

// mapPages returns size usable bytes between two no-access pages, and those too.
func mapPages(size, page int) ([]byte, error) {
	pages, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	if err := unix.Mprotect(pages[page:page+size], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		freePages(pages)
		return nil, err
	}
	return pages, nil
}

func freePages(pages []byte) { _ = unix.Munmap(pages) } // It fails only for memory that is not mapped.

//go:build !unix

package guard

// Faults says whether this system has no-access pages, and so catches stray reads.
const Faults = false

func newMapping(size, page int) (mapping, error) {
	all := make([]byte, size+2*page)
	return mapping{all: all, room: all[page : page+size]}, nil
}

func (mapping) free() {}

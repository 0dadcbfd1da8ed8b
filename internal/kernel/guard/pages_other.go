//go:build !unix

package guard

// Faults says whether this system has no-access pages, and so catches stray reads.
const Faults = false

func mapPages(size, page int) ([]byte, error) { return make([]byte, size+2*page), nil }

func freePages([]byte) {}

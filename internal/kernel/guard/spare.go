package guard

import (
	"slices"
	"sync"
)

// Spare keeps the pages of closed Sets for the next ones, since mapping them
// costs more than most kernels do. It is safe for concurrent use. The zero Spare
// is ready, and a nil one keeps nothing.
type Spare struct {
	mu   sync.Mutex
	kept [][]byte // the oldest first
}

func (s *Spare) take(size, page int) ([]byte, error) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if i := slices.IndexFunc(s.kept, func(pages []byte) bool { return len(pages) == size+2*page }); i >= 0 {
			pages := s.kept[i]
			s.kept = slices.Delete(s.kept, i, i+1)
			return pages, nil
		}
	}
	return mapPages(size, page)
}

func (s *Spare) put(pages []byte) {
	const most = 16
	if s == nil {
		freePages(pages)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept = append(s.kept, pages); len(s.kept) > most {
		freePages(s.kept[0])
		s.kept = slices.Delete(s.kept, 0, 1)
	}
}

// Free gives the pages back to the system.
func (s *Spare) Free() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pages := range s.kept {
		freePages(pages)
	}
	s.kept = nil
}

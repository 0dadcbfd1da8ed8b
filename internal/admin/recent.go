package admin

import "sync"

const maxRecent = 100

// Recent reads a channel until it is closed, and returns a function that gives the latest items, oldest first.
func Recent[T any](items <-chan T) func() []T {
	var mu sync.Mutex
	var latest []T
	go func() {
		for item := range items {
			mu.Lock()
			latest = append(latest[max(0, len(latest)+1-maxRecent):], item)
			mu.Unlock()
		}
	}()
	return func() []T {
		mu.Lock()
		defer mu.Unlock()
		return append([]T{}, latest...)
	}
}

package run

import (
	"sync"

	"github.com/opkit/opkit/internal/memory/tensor"
)

// constantIDs numbers the constants of all Programs. Those that are the same frozen bytes
// get one number, so that a backend packs them once.
type constantIDs struct {
	mu     sync.Mutex
	last   uint64
	shared map[constantKey]*sharedID
}

type constantKey struct {
	first *byte
	meta  string
}

type sharedID struct {
	id    uint64
	users int
}

func keyOf(t *tensor.Tensor) constantKey {
	key := constantKey{meta: t.Meta().String()}
	if data := t.Data(); len(data) > 0 {
		key.first = &data[0]
	}
	return key
}

// take returns the number of a tensor that is frozen, and stays so until give.
func (c *constantIDs) take(key constantKey) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shared == nil {
		c.shared = map[constantKey]*sharedID{}
	}
	if c.shared[key] == nil {
		c.last++
		c.shared[key] = &sharedID{id: c.last}
	}
	c.shared[key].users++
	return c.shared[key].id
}

// give undoes one take, and reports whether the number is now out of use.
func (c *constantIDs) give(key constantKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.shared[key]
	if s.users--; s.users == 0 {
		delete(c.shared, key)
	}
	return s.users == 0
}

package engine

import (
	"sync"
	"sync/atomic"
)

// packedCache holds the packed forms of constants.
type packedCache struct {
	mu    sync.RWMutex
	forms map[uint64]map[string]*packedForm
}

// A packedForm is not a sync.Once, since a pack that is cancelled must be tried again.
type packedForm struct {
	packing sync.Mutex
	ready   atomic.Bool
	value   any
}

func (c *packedCache) get(constant uint64, form string, pack func() any) any {
	f := c.entry(constant, form)
	if f.ready.Load() {
		return f.value
	}
	f.packing.Lock()
	defer f.packing.Unlock()
	if !f.ready.Load() {
		f.value = pack()
		f.ready.Store(true)
	}
	return f.value
}

func (c *packedCache) entry(constant uint64, form string) *packedForm {
	c.mu.RLock()
	f := c.forms[constant][form]
	c.mu.RUnlock()
	if f != nil {
		return f
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forms == nil {
		c.forms = map[uint64]map[string]*packedForm{}
	}
	if c.forms[constant] == nil {
		c.forms[constant] = map[string]*packedForm{}
	}
	if c.forms[constant][form] == nil {
		c.forms[constant][form] = new(packedForm)
	}
	return c.forms[constant][form]
}

func (c *packedCache) forget(constants []uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, constant := range constants {
		delete(c.forms, constant)
	}
}

func (c *packedCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forms = nil
}

package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/kernelapi"
)

// Forget implements Runner.
func (e *Engine) Forget(constants []uint64) { e.Drop(constants) }

// Drop is Forget, and returns how many bytes it is known to have made garbage.
func (e *Engine) Drop(constants []uint64) (size int) {
	if !e.running.TryRLock() {
		return 0 // Close drops everything, and nothing may be released after it
	}
	defer e.running.RUnlock()
	size, dropped := e.packed.drop(constants)
	dropped.end()
	return size
}

// ForgetAll drops all that is kept of every constant.
func (e *Engine) ForgetAll() {
	e.packed.mu.RLock()
	all := slices.Collect(maps.Keys(e.packed.held))
	e.packed.mu.RUnlock()
	_, dropped := e.packed.drop(all)
	dropped.end()
}

// elementsForm names the copy of a constant, for a backend that shares no memory with its host.
const elementsForm = "\x00elements"

type elements []byte

func (e elements) PackedSize() int { return len(e) }

// Keep keeps what clone returns as the elements of a constant, as if a step of the request had packed it.
func (e *Engine) Keep(request *Request, constant uint64, clone func() []byte) {
	e.packed.get(request, nil, constant, elementsForm, func() any { return elements(clone()) })
}

// Kept returns what Keep has kept, or nil.
func (e *Engine) Kept(constant uint64) []byte {
	if f := e.packed.find(constant, elementsForm); f != nil && f.ready.Load() {
		return f.value.(elements)
	}
	return nil
}

// packedCache holds the packed forms of constants.
type packedCache struct {
	mu      sync.RWMutex
	held    map[uint64]*heldConstant
	batches map[uint64]*compiled // those among held that use forms of other constants
}

type heldConstant struct {
	forms map[string]*packedForm
	size  int // of those that tell theirs
}

// A packedForm is not a sync.Once, since a pack that is cancelled or refused must be tried again.
type packedForm struct {
	of      *heldConstant
	packing sync.Mutex
	ready   atomic.Bool
	value   any
	lease   *lease // nil unless the value must be released
}

// get returns a form, which stays valid until user ends.
func (c *packedCache) get(request *Request, user *leases, constant uint64, form string, pack func() any) any {
	for {
		f := c.find(constant, form)
		if f == nil {
			f = c.add(constant, form)
		}
		if !f.ready.Load() {
			if value, made := c.fill(f, request, user, constant, pack); made {
				return value
			}
		}
		if f.lease == nil {
			return f.value
		}
		if f.lease.join() { // or else it has just been dropped
			c.lend(f.lease, user)
			return f.value
		}
	}
}

// fill makes f's value, unless another thread has, and keeps it if it may.
func (c *packedCache) fill(f *packedForm, request *Request, user *leases, constant uint64, pack func() any) (value any, made bool) {
	f.packing.Lock()
	defer f.packing.Unlock()
	if f.ready.Load() {
		return nil, false
	}
	value = pack()
	var l *lease
	if releaser, ok := value.(kernelapi.PackedReleaser); ok {
		l = &lease{form: releaser}
		l.users.Store(1)
		c.lend(l, user)
	}
	if sizer, ok := value.(kernelapi.PackedSizer); !ok || c.charge(request, constant, f.of, max(sizer.PackedSize(), 0)) {
		c.keep(f, constant, value, l)
	}
	return value, true
}

func (c *packedCache) lend(l *lease, user *leases) {
	c.mu.Lock() // a user may have several threads
	defer c.mu.Unlock()
	*user = append(*user, l)
}

func (c *packedCache) keep(f *packedForm, constant uint64, value any, l *lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held[constant] != f.of {
		return // it was dropped while it was being made
	}
	if f.value, f.lease = value, l; l != nil {
		l.users.Add(1)
	}
	if batch, ok := value.(*compiled); ok && len(batch.constants) > 0 {
		c.batches[constant] = batch
	}
	f.ready.Store(true)
}

// drop also drops the batches that use forms of the constants, which would keep those alive. The caller must end the leases.
func (c *packedCache) drop(constants []uint64) (size int, dropped leases) {
	c.mu.Lock()
	defer c.mu.Unlock()
	constants = slices.Clip(constants)
	for id, batch := range c.batches {
		if slices.ContainsFunc(constants, func(constant uint64) bool { return batch.constants[constant] }) {
			constants = append(constants, id)
		}
	}
	for _, constant := range constants {
		h := c.held[constant]
		if h == nil {
			continue
		}
		for _, f := range h.forms {
			if f.lease != nil {
				dropped = append(dropped, f.lease)
			}
		}
		size += h.size
		delete(c.held, constant)
		delete(c.batches, constant)
	}
	return size, dropped
}

// charge reports whether there is room for a new form. The lock also orders the request's own threads.
func (c *packedCache) charge(request *Request, constant uint64, h *heldConstant, size int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if request.Metered {
		refused := size > request.Room
		request.Holdings = append(request.Holdings, Holding{Constant: constant, Size: h.size + size, Refused: refused})
		if refused {
			return false
		}
		request.Room -= size
	}
	h.size += size
	return true
}

func (c *packedCache) find(constant uint64, form string) *packedForm {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if h := c.held[constant]; h != nil {
		return h.forms[form]
	}
	return nil
}

func (c *packedCache) add(constant uint64, form string) *packedForm {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held, c.batches = map[uint64]*heldConstant{}, map[uint64]*compiled{}
	}
	h := c.held[constant]
	if h == nil {
		h = &heldConstant{forms: map[string]*packedForm{}}
		c.held[constant] = h
	}
	if h.forms[form] == nil {
		h.forms[form] = &packedForm{of: h}
	}
	return h.forms[form]
}

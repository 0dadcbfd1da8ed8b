package engine

import (
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/kernelapi"
)

// Forget implements Runner.
func (e *Engine) Forget(constants []uint64) { e.Drop(constants) }

// Drop is Forget, and returns how many bytes it is known to have made garbage.
func (e *Engine) Drop(constants []uint64) (size int) {
	c := &e.packed
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, constant := range constants {
		if h := c.held[constant]; h != nil {
			size += h.size
			delete(c.held, constant)
		}
	}
	return size
}

// ForgetAll drops all that is kept of every constant.
func (e *Engine) ForgetAll() {
	e.packed.mu.Lock()
	defer e.packed.mu.Unlock()
	e.packed.held = nil
}

// elementsForm names the copy of a constant, for a backend that shares no memory with its host.
const elementsForm = "\x00elements"

type elements []byte

func (e elements) PackedSize() int { return len(e) }

// Keep keeps what clone returns as the elements of a constant, as if a step of the request had packed it.
func (e *Engine) Keep(request *Request, constant uint64, clone func() []byte) {
	e.packed.get(request, constant, elementsForm, func() any { return elements(clone()) })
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
	mu   sync.RWMutex
	held map[uint64]*heldConstant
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
}

func (c *packedCache) get(request *Request, constant uint64, form string, pack func() any) any {
	f := c.find(constant, form)
	if f == nil {
		f = c.add(constant, form)
	}
	if f.ready.Load() {
		return f.value
	}
	f.packing.Lock()
	defer f.packing.Unlock()
	if f.ready.Load() {
		return f.value
	}
	value := pack()
	if sizer, ok := value.(kernelapi.PackedSizer); !ok || c.charge(request, constant, f.of, max(sizer.PackedSize(), 0)) {
		f.value = value
		f.ready.Store(true)
	}
	return value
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
		c.held = map[uint64]*heldConstant{}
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

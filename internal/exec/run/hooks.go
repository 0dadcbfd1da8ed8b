package run

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/registry"
)

// CallInfo describes one run of a kernel.
type CallInfo struct {
	Op, Backend    string
	DType          attr.DataType
	Duration       time.Duration
	Fallback       bool
	Err            error
	FallbackReason registry.FallbackReason
}

// Hooks are the functions that hear of every kernel call. Calls are timed only while there are some.
type Hooks struct {
	mu   sync.Mutex
	list atomic.Pointer[hookList] // nil when empty
}

type hookList []*func(CallInfo)

// Add has hook hear of the runs that begin between now and the call of remove.
func (h *Hooks) Add(hook func(CallInfo)) (remove func()) {
	h.edit(func(list hookList) hookList { return append(list, &hook) })
	return func() {
		h.edit(func(list hookList) hookList {
			return slices.DeleteFunc(list, func(other *func(CallInfo)) bool { return other == &hook })
		})
	}
}

// edit changes a copy, since runs read the list without a lock.
func (h *Hooks) edit(change func(hookList) hookList) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var list hookList
	if old := h.list.Load(); old != nil {
		list = slices.Clone(*old)
	}
	if list = change(list); len(list) == 0 {
		h.list.Store(nil)
	} else {
		h.list.Store(&list)
	}
}

func (l hookList) tell(call CallInfo) {
	for _, hook := range l {
		(*hook)(call)
	}
}

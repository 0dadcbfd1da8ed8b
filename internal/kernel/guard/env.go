package guard

import (
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/kernelapi"
)

// Env is a plain kernelapi.Env for kernels under Set.Run: its goroutines hand
// their faults back. Its packed constants last until Close.
type Env struct {
	Count     int // of threads
	packed    sync.Map
	toRelease sync.Map // by the same keys
}

// Threads implements kernelapi.Env.
func (e *Env) Threads() int { return e.Count }

// Parallel implements kernelapi.Env. With several threads it takes the last
// piece first, which shows up a kernel that counts on their order.
func (e *Env) Parallel(n, grain int, body func(lo, hi int)) {
	if e.Count == 1 {
		for lo := 0; lo < n; lo += grain {
			body(lo, min(lo+grain, n))
		}
		return
	}
	var left atomic.Int64
	left.Store(int64((n + grain - 1) / grain))
	panics := make([]any, e.Count)
	var threads sync.WaitGroup
	for thread := range e.Count {
		threads.Go(func() {
			debug.SetPanicOnFault(true)
			defer func() { panics[thread] = recover() }()
			for piece := left.Add(-1); piece >= 0; piece = left.Add(-1) {
				lo := int(piece) * grain
				body(lo, min(lo+grain, n))
			}
		})
	}
	threads.Wait()
	for _, cause := range panics {
		if cause != nil {
			panic(cause)
		}
	}
}

// Packed implements kernelapi.Env.
func (e *Env) Packed(constant uint64, form string, pack func() any) any {
	type key struct {
		constant uint64
		form     string
	}
	once, _ := e.packed.LoadOrStore(key{constant, form}, sync.OnceValue(pack))
	value := once.(func() any)()
	if releaser, ok := value.(kernelapi.PackedReleaser); ok {
		e.toRelease.Store(key{constant, form}, releaser)
	}
	return value
}

// Close releases the packed forms.
func (e *Env) Close() {
	for _, form := range e.toRelease.Range {
		form.(kernelapi.PackedReleaser).ReleasePacked()
	}
}

// Package scratch lends working memory to kernels, so that warm calls allocate nothing.
package scratch

import (
	"reflect"
	"sync"

	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/memory/arena"
)

// Make is make, for working memory that grows with the call. It fails the call if the machine cannot spare that much.
func Make[T any](n int) []T {
	const surelySpare = 32 << 20
	if size := n * int(reflect.TypeFor[T]().Size()); size > surelySpare {
		if err := arena.CheckScratch(size); err != nil {
			panic(workers.Abort{Err: err})
		}
	}
	return make([]T, n)
}

// A Pool holds buffers until the collector wants them. The zero Pool is ready,
// and it is safe for concurrent use.
type Pool[T any] struct{ pool sync.Pool }

// Get returns at least n elements with arbitrary values.
func (p *Pool[T]) Get(n int) *[]T {
	buf, _ := p.pool.Get().(*[]T)
	if buf == nil {
		buf = new([]T)
	}
	if len(*buf) < n {
		*buf = Make[T](n)
	}
	return buf
}

// Put takes back a buffer from Get.
func (p *Pool[T]) Put(buf *[]T) { p.pool.Put(buf) }

// Package scratch lends working memory to kernels, so that warm calls allocate nothing.
package scratch

import "sync"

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
		*buf = make([]T, n)
	}
	return buf
}

// Put takes back a buffer from Get.
func (p *Pool[T]) Put(buf *[]T) { p.pool.Put(buf) }

package engine

import (
	"sync/atomic"

	"github.com/opkit/opkit/kernelapi"
)

// A lease counts the users of a packed form that must be released: the cache, requests and compiled batches.
// The host may have a form dropped while they use it.
type lease struct {
	form  kernelapi.PackedReleaser
	users atomic.Int32
}

// join adds a user, unless the form has been released.
func (l *lease) join() bool {
	for {
		if n := l.users.Load(); n == 0 || l.users.CompareAndSwap(n, n+1) {
			return n > 0
		}
	}
}

// leases are those of one user.
type leases []*lease

func (all *leases) end() {
	for _, l := range *all {
		if l.users.Add(-1) == 0 {
			_ = Protect("ReleasePacked", func() error { l.form.ReleasePacked(); return nil }) // There is no call to fail.
		}
	}
	*all = nil
}

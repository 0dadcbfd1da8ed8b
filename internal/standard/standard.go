// Package standard finds the definitions of the standard ops by name.
package standard

import (
	"sync"

	"github.com/opkit/opkit/meta"
)

// Ops gives the standard ops by name. They are made once, since that takes a while, so the caller must change neither
// the map nor a definition. [meta.Ops] makes copies that may be changed.
func Ops() map[string]*meta.Op { return byName() }

var byName = sync.OnceValue(func() map[string]*meta.Op {
	ops := map[string]*meta.Op{}
	for _, op := range meta.Ops() {
		ops[op.Name] = op
	}
	return ops
})

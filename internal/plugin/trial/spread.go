package trial

import (
	"maps"
	"math"
	"time"

	"github.com/opkit/opkit/kernelapi"
)

const (
	// mostKinds bounds the memory for shapes that never repeat.
	mostKinds = 4096
	// mostUndecided is how many calls of a kind may come to nothing, with none that agrees, before it is passed over.
	mostUndecided = 3
	// reviewEvery is the number of calls between two looks at which kinds are in use.
	reviewEvery = 64
)

// spread says which calls are due, so that a frequent kind does not crowd out the rest. It goes by counts of
// calls, and never by the clock.
type spread struct {
	ops   map[Key]*tally
	kinds map[kindKey]*kind
	seen  int // calls so far
	least int // the lowest score among the kinds in use
}

type tally struct{ tried, agreed int }

// A kind is the calls of one op on the same shapes.
type kind struct {
	tally
	op        *tally
	lastSeen  int
	undecided int
	declined  bool
	// These are the shortest times so far. On a busy host the others say more about the wait for a core.
	candidate, serving time.Duration
}

type kindKey struct {
	op     *tally
	shapes uint64
}

// score puts an untried op first, and then a new shape of an op that has had few turns.
func (k *kind) score() int { return 4*k.tried + k.op.tried }

func (s *spread) kindOf(key Key, call *kernelapi.Call) *kind {
	if s.ops == nil {
		s.ops = map[Key]*tally{}
	}
	if s.kinds == nil {
		s.kinds = map[kindKey]*kind{}
	}
	if s.ops[key] == nil {
		s.ops[key] = new(tally)
	}
	id := kindKey{s.ops[key], hashShapes(hashShapes(0, call.In), call.Out)}
	k := s.kinds[id]
	if k == nil {
		k = &kind{op: id.op}
		s.kinds[id], s.least = k, min(s.least, k.score())
	}
	return k
}

func hashShapes(hash uint64, tensors []kernelapi.Tensor) uint64 {
	const prime = 0x100000001b3
	for i := range tensors {
		t := &tensors[i]
		hash = (hash ^ uint64(t.DType)<<40 ^ uint64(t.Layout)<<48 ^ min(t.Constant, 1)<<56 + 1) * prime
		for _, dim := range t.Dims {
			hash = (hash ^ uint64(dim)) * prime
		}
	}
	return hash
}

// see notes that the host is making a call.
func (s *spread) see(key Key, call *kernelapi.Call) *kind {
	k := s.kindOf(key, call)
	s.seen++
	if k.lastSeen = s.seen; s.seen%reviewEvery == 0 {
		s.review()
	}
	return k
}

// isDue has some slack, or a rare kind would set the pace of them all.
func (s *spread) isDue(k *kind) bool { return k.score() <= s.least+s.least/2 }

func (s *spread) take(k *kind) {
	k.tried++
	k.op.tried++
	s.review()
}

func (s *spread) noteUndecided(k *kind) {
	k.undecided++
	k.declined = k.agreed == 0 && k.undecided >= mostUndecided
	s.review()
}

// review stops waiting for kinds that the host has not used for a while.
func (s *spread) review() {
	if len(s.kinds) > mostKinds {
		maps.DeleteFunc(s.kinds, func(_ kindKey, k *kind) bool { return s.seen-k.lastSeen > mostKinds/2 })
	}
	recent := 16 * len(s.kinds)
	s.least = math.MaxInt32 / 2
	for _, k := range s.kinds {
		if !k.declined && s.seen-k.lastSeen <= recent {
			s.least = min(s.least, k.score())
		}
	}
}

package trial

import (
	"testing"

	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func callOf(length int) *kernelapi.Call {
	return &kernelapi.Call{In: []kernelapi.Tensor{{Tensor: meta.Tensor{Dims: []int{length}}}}}
}

// offer reports whether a call would be picked by a trial that never rests.
func (s *spread) offer(op string, length int) bool {
	k := s.see(Key{Op: op}, callOf(length))
	if !s.isDue(k) {
		return false
	}
	s.take(k)
	return true
}

func TestAFrequentCallDoesNotCrowdOutTheRest(t *testing.T) {
	type call struct {
		op     string
		length int
	}
	var s spread
	picked := map[call]int{}
	for i, total := 0, 0; total < 100; i++ {
		c := call{"add", 1}
		switch i % 20 {
		case 7:
			c = call{"add", 2}
		case 13:
			c = call{"matmul", 1}
		}
		if s.offer(c.op, c.length) {
			picked[c]++
			total++
		}
	}
	if picked[call{"add", 2}] < 20 || picked[call{"matmul", 1}] < 20 {
		t.Errorf("picked %v", picked)
	}
}

func TestACallThatNeverReturnsHoldsNothingUp(t *testing.T) {
	var s spread
	s.offer("once", 1)
	picked := 0
	for range 200 {
		if s.offer("add", 1) {
			picked++
		}
	}
	if picked < 100 {
		t.Errorf("picked %d of 200 calls", picked)
	}
}

func TestShapesThatNeverRepeatTakeBoundedMemory(t *testing.T) {
	var s spread
	for length := range 3 * mostKinds {
		s.see(Key{Op: "add"}, callOf(length))
	}
	if len(s.kinds) > mostKinds+reviewEvery {
		t.Errorf("it keeps %d kinds", len(s.kinds))
	}
}

func TestEveryStepOfABatchGetsItsTurn(t *testing.T) {
	const steps = 3 * mostPending
	trial := New(Terms{Keys: map[Key]bool{{Op: "add"}: true}}, nil)
	tried := map[int]bool{}
	for range steps / mostPending {
		for _, at := range trial.pick(steps, func(i int) (Key, *kernelapi.Call) { return Key{Op: "add"}, callOf(i) }) {
			tried[at] = true
		}
		trial.pending = 0
	}
	if len(tried) != steps {
		t.Errorf("only these of %d steps were picked: %v", steps, tried)
	}
}

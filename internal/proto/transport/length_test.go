package transport

import (
	"slices"
	"testing"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/mailbox"
	"github.com/opkit/opkit/kernelapi"
)

func TestHowACallIsWaitedFor(t *testing.T) {
	for name, test := range map[string]struct {
		op                 string
		steps, work, bytes int
		length             mailbox.Length
		smallProduct       bool
	}{
		"a small add":       {"add", 1, 4096, 16 << 10, mailbox.Short, false},
		"a larger add":      {"add", 1, 1 << 18, 16 << 10, mailbox.Long, false},
		"a small product":   {"matmul", 1, 1 << 18, 16 << 10, mailbox.Long, true},
		"a thin product":    {"linear", 1, 1 << 18, 1 << 20, mailbox.Long, false},
		"one large product": {"matmul", 1, 1 << 30, 16 << 10, mailbox.Long, false},
		"a small Program":   {"matmul", 2, 1 << 18, 16 << 10, mailbox.Long, false},
		"a model":           {"matmul", 50, 1 << 30, 16 << 10, mailbox.Series, false},
	} {
		tensor := kernelapi.Tensor{Data: make([]byte, test.bytes)}
		step := engine.Step{Call: kernelapi.Call{Op: test.op, In: []kernelapi.Tensor{tensor, tensor}, Out: []kernelapi.Tensor{tensor}}}
		r := &engine.Request{Steps: slices.Repeat([]engine.Step{step}, test.steps), Work: test.work}
		if length, small := lengthOf(r), isSmallProduct(r); length != test.length || small != test.smallProduct {
			t.Errorf("%s: got length %d and small product %v", name, length, small)
		}
	}
}

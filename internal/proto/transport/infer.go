package transport

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/meta"
)

const (
	// inferTimeout bounds a call, whatever its own context.
	inferTimeout = 10 * time.Second
	// inferCacheSize bounds the cache, as measured by its messages and a little for each entry.
	inferCacheSize, inferEntrySize = 2 << 20, 256
)

// An inferrer calls the Infer functions of a plugin's ops, and caches the answers.
type inferrer struct {
	client *Client

	mu      sync.RWMutex
	answers map[string]*wire.Inference
	size    int
}

func (f *inferrer) Infer(c *meta.Call) error {
	answer, err := f.answer(c)
	if err != nil {
		return err
	}
	return answer.Apply(c)
}

// Work cannot fail. If the plugin does not answer, the call's run will say why.
func (f *inferrer) Work(c *meta.Call) int {
	answer, err := f.answer(c)
	if err != nil {
		return 0
	}
	return answer.Work
}

func (f *inferrer) answer(c *meta.Call) (*wire.Inference, error) {
	buffer := f.client.buffers.Get().(*[]byte)
	defer f.client.buffers.Put(buffer)
	key, err := wire.AppendInferKey((*buffer)[:0], c)
	if err != nil {
		return nil, err
	}
	*buffer = key
	f.mu.RLock()
	answer := f.answers[string(key)]
	f.mu.RUnlock()
	if answer != nil {
		return answer, nil
	}
	answer, size, err := f.ask(c)
	if err == nil {
		f.keep(string(key), answer, len(key)+size+inferEntrySize)
	}
	return answer, err
}

func (f *inferrer) ask(c *meta.Call) (answer *wire.Inference, size int, err error) {
	request, err := wire.EncodeInfer(c)
	if err != nil {
		return nil, 0, err
	}
	client := f.client
	ctx, cancel := context.WithTimeout(client.life, inferTimeout)
	defer cancel()
	caller := c.Context
	if caller == nil {
		caller = context.Background()
	}
	defer context.AfterFunc(caller, cancel)()
	m, err := client.rpc.Infer(ctx, request)
	if err != nil && caller.Err() != nil {
		return nil, 0, caller.Err()
	} else if code := status.Code(err); code == codes.Unavailable || code == codes.Canceled {
		return nil, 0, client.explain(false, err)
	} else if err != nil {
		return nil, 0, fmt.Errorf("backend %s did not infer the outputs: %w", client.description.Name, plainError(ctx, err))
	}
	if answer, err = wire.DecodeInference(m, c); err != nil {
		return nil, 0, fmt.Errorf("backend %s inferred outputs that cannot be: %w", client.description.Name, err)
	}
	return answer, proto.Size(m), nil
}

func (f *inferrer) keep(key string, answer *wire.Inference, size int) {
	if size > inferCacheSize {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size += size; f.answers == nil || f.size > inferCacheSize {
		f.answers, f.size = map[string]*wire.Inference{}, size
	}
	f.answers[key] = answer
}

package embedder

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// batchTokens, padding included, repay reading the weights and keep the workspace small.
	batchTokens = 256
	// sparePadding is the padding, in tokens, that costs about as much as another run would.
	sparePadding = 32
)

// groupByLength divides the indices of texts into batches of at most mostRows, the longest texts first.
func groupByLength(texts []sequence, mostRows int) (batches [][]int) {
	order := make([]int, len(texts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return len(texts[j].ids) - len(texts[i].ids) })
	for len(order) > 0 {
		length, count := len(texts[order[0]].ids), 1
		for padding := 0; count < min(len(order), mostRows) && (count+1)*length <= batchTokens; count++ {
			if padding += length - len(texts[order[count]].ids); padding > sparePadding {
				break
			}
		}
		batches, order = append(batches, order[:count]), order[count:]
	}
	return batches
}

// forEach calls do for 0 to n-1 on some goroutines, and stops at the first error.
func forEach(ctx context.Context, n, goroutines int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return do(ctx, 0)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(n, goroutines) {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := do(ctx, i); err != nil {
					stop(err)
				}
			}
		})
	}
	group.Wait()
	return context.Cause(ctx)
}

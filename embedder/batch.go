package embedder

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit"
)

const (
	// batchTokens, padding included, repay reading the weights and keep the workspace small.
	batchTokens = 256
	// sparePadding is the padding, in tokens, that costs about as much as another run would.
	sparePadding = 32
)

// groupByLength divides the indices of texts into batches, the longest texts first.
func groupByLength(texts [][]int32) (batches [][]int) {
	order := make([]int, len(texts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return len(texts[j]) - len(texts[i]) })
	for len(order) > 0 {
		length, count := len(texts[order[0]]), 1
		for padding := 0; count < len(order) && (count+1)*length <= batchTokens; count++ {
			if padding += length - len(texts[order[count]]); padding > sparePadding {
				break
			}
		}
		batches, order = append(batches, order[:count]), order[count:]
	}
	return batches
}

// run sets vectors[i] for each i of batch.
func (m *Model) run(ctx context.Context, texts [][]int32, batch []int, vectors [][]float32) error {
	chosen := make([][]int32, len(batch))
	for row, i := range batch {
		chosen[row] = texts[i]
	}
	return m.withInputs(chosen, func(inputs []opkit.Arg) error {
		outputs, err := m.program.Run(ctx, inputs...)
		if err != nil {
			return err
		}
		defer outputs[0].Release()
		return opkit.View(outputs[0], func(all []float32) {
			for row, i := range batch {
				vectors[i] = slices.Clone(all[row*m.dim:][:m.dim])
			}
		})
	})
}

// withInputs pads texts to one length, and lends them to use as the Program's inputs.
func (m *Model) withInputs(texts [][]int32, use func([]opkit.Arg) error) error {
	count, length, modes := len(texts), 0, len(m.poolings)
	for _, ids := range texts {
		length = max(length, len(ids))
	}
	tokens, positions := make([]int32, count*length), make([]int32, length)
	mask, shares := slices.Repeat([]float32{float32(math.Inf(-1))}, count*length), make([]float32, count*modes*length)
	for i := range positions {
		positions[i] = int32(i)
	}
	for row, ids := range texts {
		copy(tokens[row*length:], ids)
		clear(mask[row*length:][:len(ids)])
		for i, mode := range m.poolings {
			mode.weigh(shares[(row*modes+i)*length:][:len(ids)])
		}
	}
	var tensors [4]*opkit.Tensor
	var errs [4]error
	tensors[0], errs[0] = opkit.FromSlice(m.rt, tokens, count, length)
	tensors[1], errs[1] = opkit.FromSlice(m.rt, positions, length)
	tensors[2], errs[2] = opkit.FromSlice(m.rt, mask, count, length)
	tensors[3], errs[3] = opkit.FromSlice(m.rt, shares, count, modes, length)
	var inputs []opkit.Arg
	for i, name := range []string{inputTokens, inputPositions, inputMask, inputShares} {
		defer tensors[i].Release()
		inputs = append(inputs, opkit.Input(name, tensors[i]))
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	return use(inputs)
}

// forEach calls do for 0 to n-1 on some goroutines, and stops at the first error.
func forEach(ctx context.Context, n, goroutines int, do func(ctx context.Context, i int) error) error {
	if ctx == nil {
		return fmt.Errorf("%w: the context is nil", opkit.ErrInvalid)
	}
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

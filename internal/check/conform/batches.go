package conform

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/check/compare"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/kernelapi"
)

// Batches checks a backend that compiles, on random graphs of the given kernels, up to the first that fails.
// The Outcome counts graphs. The Case of its Failure is the last step, with the whole graph as its Text.
func (k *Checker) Batches(ctx context.Context, kernels []int) (outcome Outcome, err error) {
	const graphs, mostNodes = 100, 12
	runner, described, err := k.Backend.Start(ctx)
	if err != nil {
		return outcome, err
	}
	k.described, k.ops = described, described.Definitions()
	all := parts{byInput: map[size][][]node{}}
	for _, index := range kernels {
		nodes, err := k.nodesOf(ctx, runner, index)
		if err != nil {
			return outcome, err
		}
		all.add(nodes)
	}
	outcome.Skipped = NoCases
	r := rand.New(rand.NewPCG(k.Seed, 0))
	for i := 0; i < graphs && len(all.byKernel) > 0; i++ {
		g, seed := all.draw(r, 2+r.IntN(mostNodes-1)), r.Uint64()
		draws := []*evaluation{g.evaluate(k.Reference, seed, 0), g.evaluate(k.Reference, seed, 1)}
		nodes := min(draws[0].nodes, draws[1].nodes)
		if nodes == 0 {
			continue
		}
		switch err := k.checkGraph(ctx, runner, g.first(nodes), draws); {
		case err == nil:
			outcome.Passed++
		case errors.As(err, new(*engine.DeclinedError)):
			outcome.Declined++
			outcome.Skipped = fmt.Sprintf("it took none of %d graphs; the last was %v", outcome.Declined, err)
		case errors.As(err, &outcome.Failure):
			outcome.Failure, outcome.Skipped = k.shortest(ctx, runner, g.first(nodes), draws, outcome.Failure), ""
			return outcome, ctx.Err()
		default:
			return outcome, err
		}
	}
	if outcome.Passed > 0 {
		outcome.Skipped = ""
	}
	return outcome, nil
}

// nodesOf returns the kernel's small cases of ordinary values, less those that it declines.
func (k *Checker) nodesOf(ctx context.Context, runner engine.Runner, index int) (nodes []node, err error) {
	const mostElements, mostWork = 4 << 10, 64 << 10
	kernel := &k.described.Kernels[index]
	op := k.ops[kernel.Op]
	if !kernel.Standard || op == nil || op.InPlace || kernel.Withdrawn != "" || kernel.Precision != 0 {
		return nil, nil
	}
	for _, c := range cases.For(op, kernel.DType, kernel.Layout) {
		n := node{Case: c, kernel: index}
		step := k.stepOf(&n)
		if c.Fails || len(c.Out) == 0 || c.Work > mostWork || !c.SuitsKernel(kernel) ||
			strings.Contains(c.Text, "~special") || strings.Contains(c.Text, "~nonfinite") ||
			slices.ContainsFunc(slices.Concat(step.Call.In, step.Call.Out), func(t kernelapi.Tensor) bool { return t.Len() > mostElements }) {
			continue
		}
		if kernel.Declines {
			fault, err := k.await(ctx, func(ctx context.Context) error {
				return runner.Run(ctx, &engine.Request{Steps: []engine.Step{step}, Probe: true})
			})
			if fault != "" || ctx.Err() != nil {
				return nil, fmt.Errorf("asking about %s %s: %w", op.Name, c.Text, errors.Join(err, ctx.Err()))
			} else if err != nil {
				continue
			}
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

// stepOf returns a node's step, with no Data.
func (k *Checker) stepOf(n *node) engine.Step {
	call := n.Call()
	call.Attrs = k.described.Kernels[n.kernel].Known(call.Attrs)
	for i := range call.In {
		call.In[i].Data = nil
	}
	return engine.Step{Kernel: n.kernel, Call: *call}
}

// shortest looks for the fewest of g's first nodes that show the same fault.
func (k *Checker) shortest(ctx context.Context, runner engine.Runner, g *graph, draws []*evaluation, failure *Failure) *Failure {
	for nodes := 1; nodes < len(g.nodes) && !fatal(failure); nodes++ {
		if shorter, failed := errors.AsType[*Failure](k.checkGraph(ctx, runner, g.first(nodes), draws)); failed && (shorter.Fault == failure.Fault || fatal(shorter)) {
			return shorter
		}
	}
	return failure
}

// checkGraph has g compiled, and then runs it on each draw of its inputs, each time in other memory.
func (k *Checker) checkGraph(ctx context.Context, runner engine.Runner, g *graph, draws []*evaluation) error {
	t := graphTrial{Checker: k, runner: runner, graph: g, id: k.constants + 1}
	numbers := make([]uint64, len(g.values))
	for i := range numbers {
		numbers[i] = t.id + uint64(i)
	}
	k.constants += uint64(len(numbers))
	defer runner.Forget(numbers)
	for i, how := range []string{"compiling", "first run", "second run, on other inputs"} {
		if fault, err := t.run(ctx, draws[max(i-1, 0)], i); fault != "" {
			last := *g.nodes[len(g.nodes)-1].Case
			last.Text = g.String()
			return &Failure{Fault: fault, Case: &last, How: how, Err: err}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// graphTrial runs one graph.
type graphTrial struct {
	*Checker
	*graph
	runner engine.Runner
	id     uint64 // of the batch; each constant has that plus its value
}

// run only compiles in turn 0.
func (t *graphTrial) run(ctx context.Context, e *evaluation, turn int) (Fault, error) {
	const poison = 0xa5
	data, fences, err := t.place(e, turn, poison)
	if err != nil {
		return "", err
	}
	request := t.request(data)
	request.Pack, request.Threads = turn == 0, 1+2*turn
	fault, err := t.await(ctx, func(ctx context.Context) error { return t.runner.Run(ctx, request) })
	if kernelErr, ok := errors.AsType[*engine.KernelError](err); ok && kernelErr.Panicked {
		return Panic, errors.New(kernelErr.Message + "\n" + panicSite(kernelErr.Stack))
	} else if ok {
		return KernelError, err
	} else if err != nil {
		return fault, err
	}
	for i := range fences {
		if stray := fences[i].Check(); stray != nil {
			return OutOfBounds, stray
		}
	}
	for id, want := range e.values[:len(t.values)] {
		name, got := fmt.Sprint("v", id), kernelapi.Tensor{Tensor: want.Tensor, Data: data[id]}
		switch {
		case got.Data == nil:
		case t.values[id].input != made:
			if err := compare.Bits(name, want, got); err != nil {
				return ChangedInput, err
			}
		case t.isNeeded(id):
			err := compare.Bits(name, want, got)
			if e.allowed[id] > 0 {
				err = compare.Within(name, want, got, func(int) float64 { return e.allowed[id] })
			}
			if err != nil {
				return blameValues(variant{poison: poison, overwrites: none}, err), err
			}
		}
	}
	return "", nil
}

// place gives memory to the values that have any in this turn, between canaries.
func (t *graphTrial) place(e *evaluation, turn int, poison byte) (data [][]byte, fences []guard.Fence, err error) {
	room := func(id int) int { return roomFor(len(e.values[id].Data)) }
	total := 0
	for id := range t.values {
		total += room(id)
	}
	memory, err := t.Backend.Memory(total)
	if err != nil {
		return nil, nil, err
	}
	guard.Fill(memory, poison) // so that a pointer kept from an earlier turn finds nothing
	data = make([][]byte, len(t.values))
	for id, v := range t.values {
		fence := guard.Fence{Name: fmt.Sprint("v", id), Room: memory[:room(id)], Offset: margin + 16*turn, Size: len(e.values[id].Data)}
		if memory = memory[room(id):]; id == 0 || turn == 0 && !v.fixed {
			continue
		}
		if data[id], fences = fence.Arm(), append(fences, fence); v.input == made {
			guard.Fill(data[id], poison)
		} else {
			copy(data[id], e.values[id].Data)
		}
	}
	return data, fences, nil
}

func (t *graphTrial) request(data [][]byte) *engine.Request {
	request := new(engine.Request)
	wiring := engine.Wiring[int]{Fixed: func(id int) bool { return t.values[id].fixed }, Needed: t.isNeeded}
	for _, n := range t.nodes {
		step := t.stepOf(&n)
		for i, id := range n.reads {
			in, v := &step.Call.In[i], &t.values[id]
			// As in a host, a constant has its number only under its own dims.
			if in.Data = data[id]; v.constant && slices.Equal(in.Dims, v.Dims) && in.Layout == v.Layout {
				in.Constant = t.id + uint64(id)
			}
		}
		for i, id := range n.writes {
			step.Call.Out[i].Data = data[id]
		}
		request.Steps, request.Work = append(request.Steps, step), request.Work+n.Work
		wiring.Reads, wiring.Writes = append(wiring.Reads, n.reads), append(wiring.Writes, n.writes)
	}
	request.Batch = wiring.Batch(t.id, request.Steps)
	return request
}

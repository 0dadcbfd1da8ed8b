package transport

import (
	"context"
	"errors"

	"github.com/opkit/opkit/internal/kernel/engine"
)

// runInParts runs a request that is too long for one message.
func (c *Client) runInParts(ctx context.Context, r *engine.Request) error {
	if !r.Probe {
		if err := c.probe(ctx, r.Steps); err != nil {
			return err
		}
	}
	steps := r.Steps
	defer func() { r.Steps = steps }()
	for done := 0; done < len(steps); {
		if err := ctx.Err(); err != nil {
			return err
		}
		r.Steps = steps[done:]
		sent, err := c.send(ctx, r, 1)
		if err != nil {
			return afterSteps(done, err)
		}
		done += sent
	}
	return nil
}

// probe asks about the steps that may be declined, since that must come before any has run.
func (c *Client) probe(ctx context.Context, steps []engine.Step) error {
	const batch = 1024
	request := engine.Request{Probe: true}
	var indices []int
	for i := range steps {
		if c.mayDecline(&steps[i]) {
			request.Steps, indices = append(request.Steps, steps[i]), append(indices, i)
		}
		if len(indices) == batch || len(indices) > 0 && i == len(steps)-1 {
			if err := c.Run(ctx, &request); err != nil {
				return renumber(err, func(step int) int { return indices[step] })
			}
			request.Steps, indices = request.Steps[:0], indices[:0]
		}
	}
	return nil
}

func (c *Client) mayDecline(step *engine.Step) bool {
	if uint(step.Kernel) >= uint(len(c.description.Kernels)) {
		return true // and the probe says what is wrong
	}
	kernel := &c.description.Kernels[step.Kernel]
	return kernel.Declines || kernel.Withdrawn != "" || len(step.Call.Attrs) < len(kernel.Attrs)
}

// afterSteps turns the error of a part into that of the request, whose first steps are done.
func afterSteps(done int, err error) error {
	if lost, ok := errors.AsType[*engine.LostError](err); ok {
		lost.Started = lost.Started || done > 0
	}
	return renumber(err, func(step int) int { return done + step })
}

func renumber(err error, index func(step int) int) error {
	if e, ok := errors.AsType[*engine.KernelError](err); ok {
		e.Step = index(e.Step)
	} else if e, ok := errors.AsType[*engine.DeclinedError](err); ok {
		e.Step = index(e.Step)
	}
	return err
}

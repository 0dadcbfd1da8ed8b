package kerneltest

import (
	"context"
	"fmt"
	"time"

	"github.com/opkit/opkit/internal/check/conform"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/kernel/engine"
)

// batchesOp is the Op of the Result for random graphs. No op can have that name.
const batchesOp = "(batches)"

// checkBatches adds the Result for random graphs of the chosen kernels. Those that have failed alone are left out.
func (r *Report) checkBatches(ctx context.Context, checker *conform.Checker, d *engine.Description, chosen []int, source string, options Options) error {
	var kernels []int
	for i, index := range chosen {
		if r.Results[i].Status != Failed {
			kernels = append(kernels, index)
		}
	}
	if len(kernels) == 0 {
		return nil
	}
	start := time.Now()
	outcome, err := checker.Batches(ctx, kernels)
	if err != nil {
		return fmt.Errorf("checking batches: %w", err)
	} else if outcome.Skipped == conform.NoCases {
		return nil // it has only ops that are checked alone
	}
	result := Result{Op: batchesOp, DType: d.Kernels[kernels[0]].DType, Cases: outcome.Passed, Declined: outcome.Declined, Elapsed: time.Since(start)}
	switch f := outcome.Failure; {
	case f != nil:
		replay := fmt.Sprintf("opsctl test --backend %s --seed %d", printable.ShellWord(source), r.Seed)
		for _, op := range options.Ops {
			replay += " --op " + op
		}
		result.Status, result.DType = Failed, f.Case.KeyDType
		result.Failure = &Failure{
			Fault: string(f.Fault), Case: "this graph", How: f.How, Detail: plainLines(f.Case.Text + "\n" + f.Err.Error()), Replay: plain(replay),
		}
		r.Failed++
	case outcome.Skipped != "":
		result.Status, result.Reason = Skipped, plain(outcome.Skipped)
		r.Skipped++
	default:
		result.Status = Passed
	}
	r.Graphs, r.Results = outcome.Passed, append(r.Results, result)
	if options.Progress != nil {
		options.Progress(result, len(chosen), len(chosen))
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/check/stopwatch"
)

// How long the call itself is timed for, and each other backend beside it.
const (
	benchTime      = 250 * time.Millisecond
	comparisonTime = 80 * time.Millisecond
)

func standardCalls() []string {
	return []string{
		"add x=float32[16] y=float32[16]",
		"add x=float32[4096] y=float32[4096]",
		"add x=float32[1048576] y=float32[1048576]",
		"full shape=4194304 value=1",
		"uniform shape=4194304",
		"transpose x=float32[2048,2048] perm=1,0",
		"colwise_sum x=float32[2048,2048]",
		"softmax x=float32[512,2048]",
		"matmul x=float32[128,384] y=float32[384,1536]",
	}
}

func (a *app) benchCommand() *cobra.Command {
	var seed uint64
	var trace string
	var calls callSource
	command := &cobra.Command{
		Use:   "bench [OP|MODEL [NAME=VALUE]...]",
		Short: "Time a call and compare the backends on it, or time and profile a model",
		Long: "Time the public call, warm and with its outputs reused. Unless --backend pins one,\n" +
			"every backend that has the kernel is timed beside it. With no OP, time a standard table.\n" +
			"For a model, time whole runs, warm, and show where the time goes.\n" +
			"With --calls, time --backend, a name or a path, beside the present best backend on a real load.\n\n" + callsHelp + "\n\n" + argumentsHelp,
		Example: "  opsctl bench add x='float32[1000000]' y='float32[1000000]'\n" +
			"  opsctl bench matmul x='float32[128,384]' y='const:float32[384,1536]'\n  opsctl bench --backend ./opkit-backend-mine --calls calls.txt\n  opsctl bench",
		Args: func(command *cobra.Command, words []string) error {
			if len(words) == 0 || command.Flags().Changed("calls") {
				return nil
			}
			return needsOp(command, words)
		},
		ValidArgsFunction: a.completeCall,
		RunE: func(command *cobra.Command, words []string) error {
			switch onCalls := command.Flags().Changed("calls"); {
			case onCalls && trace != "":
				return usagef("--trace does not go with --calls")
			case onCalls:
				if err := calls.open(command, words); err != nil {
					return err
				}
				return a.benchCalls(command.Context(), &calls, seed)
			case len(words) > 0 && isModel(words[0]):
				return a.withModel(command.Context(), words, func(m *modelCall) error { return a.benchModel(command.Context(), m, words, seed, trace) })
			case trace != "":
				return usagef("--trace needs a model")
			}
			return a.withOps(command.Context(), words, func(rt *opkit.Runtime) error {
				if len(words) == 0 {
					return a.benchTable(command.Context(), rt, seed)
				}
				result, err := a.bench(command.Context(), rt, words, seed)
				if err != nil {
					return err
				}
				return a.print(result, result.print)
			}, opkit.WithoutPasses("all"))
		},
	}
	command.Flags().StringVar(&trace, "trace", "", "write a model's steps to `file`, as a trace that Perfetto opens")
	_ = command.RegisterFlagCompletionFunc("trace", completeFile)
	calls.addFlag(command, "compare --backend with the present backends on the calls of this `file` or model")
	addSeedFlag(command, &seed)
	return command
}

// timing is one backend's time for a call. The spread is from the 10th to the 90th percentile.
type timing struct {
	Backend  string  `json:"backend"`
	MedianNS float64 `json:"median_ns"`
	P10NS    float64 `json:"p10_ns"`
	P90NS    float64 `json:"p90_ns"`
	GBPerS   float64 `json:"gb_per_s,omitempty"`
	GFLOPS   float64 `json:"gflop_per_s,omitempty"`
	written  int     // bytes
}

type benchResult struct {
	Call string `json:"call"`
	timing
	Others []timing `json:"others"` // the other backends, each pinned
}

func (a *app) benchTable(ctx context.Context, rt *opkit.Runtime, seed uint64) error {
	var results []*benchResult
	var missing error
	for _, line := range standardCalls() {
		result, err := a.bench(ctx, rt, strings.Fields(line), seed)
		if errors.Is(err, opkit.ErrNotFound) { // the pinned backend lacks this op
			missing = err
			continue
		} else if err != nil {
			return err
		}
		if results = append(results, result); !a.json {
			result.print(a.stdout)
		}
	}
	if len(results) == 0 {
		return missing
	}
	return a.print(results, func(io.Writer) {})
}

func (a *app) bench(ctx context.Context, rt *opkit.Runtime, words []string, seed uint64) (*benchResult, error) {
	c, err := parseCall(rt, words)
	if err != nil {
		return nil, err
	}
	loaded, err := c.load(rt, seed)
	if err != nil {
		return nil, err
	}
	why, err := rt.Explain(ctx, c.op.Name, loaded.args(opkit.Pin(a.backend))...)
	if err != nil {
		return nil, err
	}
	measure := func(pin string, limit time.Duration) (timing, error) {
		t, err := loaded.measure(ctx, pin, limit)
		if c.op.Bound.PerTerm > 0 && c.op.Work != nil { // its work counts multiply-adds
			t.GFLOPS = 2 * float64(why.Work) / t.MedianNS
		} else if !c.op.View {
			t.GBPerS = float64(loaded.bytesRead()+t.written) / t.MedianNS
		}
		return t, err
	}
	result := &benchResult{Call: strings.Join(words, " "), Others: []timing{}}
	if result.timing, err = measure(a.backend, benchTime); err != nil || a.backend != "" {
		return result, err
	}
	for _, candidate := range why.Candidates {
		if candidate.Backend != result.Backend {
			if t, err := measure(candidate.Backend, comparisonTime); err == nil {
				result.Others = append(result.Others, t)
			} else if !errors.Is(err, opkit.ErrNotFound) {
				return nil, err
			}
		}
	}
	return result, nil
}

func (r *benchResult) print(w io.Writer) {
	const longestBar = 24
	timings := append([]timing{r.timing}, r.Others...)
	fastest := r.MedianNS
	for _, t := range timings {
		fastest = min(fastest, t.MedianNS)
	}
	var rows [][]string
	for i, t := range timings {
		mark, rate := "  ", fmt.Sprintf("%6.1f GB/s", t.GBPerS)
		if i == 0 {
			mark = "* "
		}
		if t.GFLOPS > 0 {
			rate = fmt.Sprintf("%6.1f GFLOP/s", t.GFLOPS)
		}
		rows = append(rows, []string{
			fmt.Sprintf("%s%-8s", mark, t.Backend), fmt.Sprintf("%8s", stopwatch.Format(t.MedianNS)),
			fmt.Sprintf("%-22s", "("+stopwatch.Format(t.P10NS)+" to "+stopwatch.Format(t.P90NS)+")"),
			rate, strings.Repeat("█", max(1, int(longestBar*fastest/t.MedianNS+0.5))),
		})
	}
	fmt.Fprintln(w, r.Call)
	printTable(w, rows)
}

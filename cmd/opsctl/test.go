package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/format/atomicfile"
	"github.com/opkit/opkit/kerneltest"
	"github.com/opkit/opkit/registry"
)

// debuggerTimeout is long, since a breakpoint is no hang.
const debuggerTimeout = 24 * time.Hour

// tester runs the conformance kit for the test and install commands.
type tester struct {
	*app
	options kerneltest.Options
	calls   callSource
	junit   string
	strict  bool
	verbose bool
}

// testJSON sums up the reports. Its counts are of kernels.
type testJSON struct {
	Passed   int                  `json:"passed"`
	Failed   int                  `json:"failed"`
	Skipped  int                  `json:"skipped"`
	Backends []*kerneltest.Report `json:"backends"`
	Error    string               `json:"error,omitempty"`
}

// subject is a backend to test: a plugin file or, with no path, builtin.
type subject struct {
	path string
	ops  []string
}

func (a *app) testCommand() *cobra.Command {
	t := &tester{app: a}
	command := &cobra.Command{
		Use:   "test [NAME=TENSOR]...",
		Short: "Run the conformance kit on a backend's kernels",
		Long: `Test runs every kernel of a backend on seeded cases, with no fallback, and compares it with generic.
It also catches stray reads and writes, changed inputs, unwritten output, dependence on the thread
count, crashes and hangs. --backend takes a name or a path; without it, every ready backend is tested.
A backend that a host would refuse fails.

` + callsHelp,
		Example: "  opsctl test\n  opsctl test --backend ./opkit-backend-mine --op add --junit report.xml\n" +
			"  opsctl test --backend mine --calls calls.txt\n  opsctl test --backend mine --calls model.onnx ids='int64[1,128]'\n" +
			"  opsctl test --backend generic --op add --case 'x=[7] y=[3,7]~special'",
		RunE: func(command *cobra.Command, words []string) error {
			if err := t.calls.open(command, words); err != nil {
				return err
			}
			if a.attach != "" && !command.Flags().Changed("timeout") {
				t.options.Timeout = debuggerTimeout
			}
			return t.test(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&t.options.Ops, "op", nil, "test only this `op`; may be repeated")
	flags.Uint64Var(&t.options.Seed, "seed", 1, "draw the inputs' values from this `seed`")
	flags.Var((*caseList)(&t.options.Cases), "case", "run only this `case` of --op, as a failure prints it; may be repeated")
	flags.DurationVar(&t.options.Timeout, "timeout", kerneltest.DefaultTimeout, "how long a call may take before it counts as a hang")
	flags.StringVar(&t.junit, "junit", "", "also write JUnit XML to this `file`")
	flags.BoolVarP(&t.verbose, "verbose", "v", false, "list the kernels that pass too")
	t.calls.addFlag(command, "run the calls of this `file` or model, in place of the kit's cases")
	t.addStrictFlag(command)
	_ = command.RegisterFlagCompletionFunc("op", a.completeOp)
	_ = command.RegisterFlagCompletionFunc("junit", completeFile)
	return command
}

// caseList is the value of --case. An empty one stands for none.
type caseList []string

func (l *caseList) Set(line string) error {
	if line != "" {
		*l = append(*l, line)
	}
	return nil
}

func (l *caseList) String() string { return strings.Join(*l, "; ") }
func (*caseList) Type() string     { return "string" }

func (t *tester) test(ctx context.Context) error {
	switch {
	case len(t.options.Cases) > 0 && t.calls.path != "":
		return usagef("give either --case or --calls")
	case len(t.options.Cases) > 0 && len(t.options.Ops) != 1:
		return usagef("--case needs exactly one --op")
	case t.options.Timeout <= 0:
		return usagef("--timeout is %v; want a positive duration", t.options.Timeout)
	}
	subjects, err := t.subjects(ctx)
	if err != nil {
		return err
	}
	var sum testJSON
	for _, s := range subjects {
		report, failure := t.runCalls(ctx, s)
		if malformed, ok := errors.AsType[*cases.ParseError](failure); ok {
			return usageError{malformed}
		}
		if err = errors.Join(err, failure, t.insist(report), t.refusal(ctx, s, report)); report.Backend != "" {
			sum.Backends = append(sum.Backends, report)
			sum.Passed, sum.Failed, sum.Skipped = sum.Passed+report.Passed, sum.Failed+report.Failed, sum.Skipped+report.Skipped
		}
		if ctx.Err() != nil {
			return err
		}
	}
	if len(sum.Backends) == 0 {
		return err
	}
	if t.junit != "" {
		err = errors.Join(err, atomicfile.Write(t.junit, func(w io.Writer) error { return kerneltest.WriteJUnit(w, sum.Backends...) }))
	}
	if err != nil {
		sum.Error = err.Error()
	}
	return errors.Join(err, t.print(sum, func(io.Writer) {}))
}

func (t *tester) subjects(ctx context.Context) (subjects []subject, err error) {
	switch {
	case t.attach != "":
		if info, err := os.Stat(t.attach); err != nil || info.Mode()&os.ModeSocket == 0 {
			return nil, fmt.Errorf("no plugin listens at %s; start one with --debug, and give the address that it prints", t.attach)
		}
		return []subject{{t.attach, t.options.Ops}}, nil
	case strings.ContainsAny(t.backend, "/"+string(filepath.Separator)):
		return []subject{{t.backend, t.options.Ops}}, nil
	}
	err = t.withRuntime(ctx, func(rt *opkit.Runtime) error {
		if t.backend == "" {
			subjects, err = t.readyBackends(rt)
			return err
		}
		path, err := t.namedBackend(rt)
		subjects = []subject{{path, t.options.Ops}}
		return err
	}, opkit.WithoutQuickCheck()) // a backend that would fail it is to be tested, not passed over
	return subjects, err
}

func (t *tester) namedBackend(rt *opkit.Runtime) (path string, err error) {
	var names []string
	var found *opkit.BackendInfo
	for _, b := range rt.Backends() {
		if names = append(names, b.Name); b.Name == t.backend && (found == nil || b.State == opkit.StateReady) {
			found = &b
		}
	}
	if found != nil {
		return found.Path, nil
	}
	if info, err := os.Stat(t.backend); err == nil && info.Mode().IsRegular() {
		return t.backend, nil
	}
	return "", fmt.Errorf("there is no backend or file named %q; the backends are %s", t.backend, strings.Join(names, ", "))
}

// readyBackends returns the plugins that have a chosen op, or builtin if none has.
func (t *tester) readyBackends(rt *opkit.Runtime) (subjects []subject, err error) {
	for _, op := range t.options.Ops {
		if _, err := rt.Op(op); err != nil {
			return nil, err
		}
	}
	kernels := rt.Kernels()
	for _, b := range rt.Backends() {
		ops := slices.DeleteFunc(slices.Clone(t.options.Ops), func(op string) bool {
			return !slices.ContainsFunc(kernels, func(k registry.Key) bool { return k.Backend == b.Name && k.Op == op })
		})
		switch {
		case b.State != opkit.StateReady:
			fmt.Fprintf(t.stderr, "%s is %s, and is not tested: %s\n", b.Name, b.State, b.Reason)
		case b.Path != "" && (len(ops) > 0 || len(t.options.Ops) == 0):
			subjects = append(subjects, subject{b.Path, ops})
		}
	}
	if len(subjects) == 0 {
		subjects = []subject{{"", t.options.Ops}}
	}
	return subjects, nil
}

// runCalls is run on the calls of --calls, if it was given.
func (t *tester) runCalls(ctx context.Context, s subject) (*kerneltest.Report, error) {
	calls, modelErr := t.callsFor(ctx, &t.calls, s.path, t.options.Timeout)
	if calls == nil && modelErr != nil {
		return &kerneltest.Report{}, modelErr
	}
	report, err := t.run(ctx, s, calls)
	return report, errors.Join(err, modelErr)
}

// run tests one backend, printing results as they come. The error covers failed checks too.
func (t *tester) run(ctx context.Context, s subject, calls []byte) (report *kerneltest.Report, err error) {
	progress := newProgress(t.stderr)
	options := t.options
	options.Ops, options.Calls = s.ops, calls
	options.Progress = func(result kerneltest.Result, done, total int) {
		if !t.json && (t.verbose || result.Status != kerneltest.Passed || result.Unchecked > 0) {
			progress.clear()
			fmt.Fprintln(t.stdout, result)
		}
		progress.show(done, total, result.Op)
	}
	if s.path != "" {
		report, err = kerneltest.RunFile(ctx, s.path, options)
	} else {
		builtin := generic.New().Describe()
		builtin.Name = "builtin"
		report, err = kerneltest.Run(ctx, builtin, options)
	}
	progress.clear()
	if !t.json && (err == nil || len(report.Results) > 0) {
		fmt.Fprintln(t.stdout, report)
	}
	if err == nil {
		err = report.Err()
	}
	return report, err
}

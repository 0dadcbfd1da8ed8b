// Package modelcli is the command line that the examples with a model share.
package modelcli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/examples/internal/hub"
)

// Command is a program with the flags that choose a model, a Runtime and a benchmark.
type Command struct {
	cobra.Command
	Model       string
	JSON, Bench bool
	Batch       int

	threads  int
	linked   bool
	duration time.Duration
}

// New returns a Command that calls check to judge the command line, and then run.
func New(use, help, defaultModel string, check func(args []string) error, run func(ctx context.Context, args []string) error) *Command {
	c := &Command{Command: cobra.Command{Use: use, Long: help + "\n\n" + environmentHelp, SilenceErrors: true, SilenceUsage: true}}
	c.CompletionOptions.DisableDefaultCmd = true
	c.Args = func(_ *cobra.Command, args []string) error {
		if c.threads < 0 || c.Batch < 1 || c.Batch > maxBatch || c.duration <= 0 {
			return fmt.Errorf("want --threads of 1 or more, --batch from 1 to %d and --duration above 0", maxBatch)
		}
		return check(args)
	}
	c.RunE = func(_ *cobra.Command, args []string) error {
		if err := run(c.Context(), args); err != nil {
			return failure{err}
		}
		return nil
	}
	flags := c.Flags()
	flags.StringVar(&c.Model, "model", defaultModel, "a folder, or a `name` on Hugging Face")
	flags.BoolVar(&c.JSON, "json", false, "print one JSON document")
	flags.IntVar(&c.threads, "threads", 0, "use at most `n` threads (default: the CPUs allowed)")
	flags.BoolVar(&c.linked, "linked", false, "run the kernels in this process, and start no plugin")
	flags.BoolVar(&c.Bench, "bench", false, "time the model alone, and profile it")
	flags.IntVar(&c.Batch, "batch", 1, "with --bench: `n` inputs at a time")
	flags.DurationVar(&c.duration, "duration", time.Second, "with --bench: how long to measure")
	return c
}

const maxBatch = 4096

const environmentHelp = `Environment:
  OPKIT_MODEL_CACHE  the folder for downloads (default: opkit/models in the user's cache folder)
  HF_ENDPOINT        the server, in place of https://huggingface.co
  HF_TOKEN           a token, for a private or gated model
  HF_HUB_OFFLINE     1 to use only what has been downloaded
  HTTPS_PROXY        a proxy, with NO_PROXY`

// failure is any error but a mistake in the command line.
type failure struct{ error }

// Main runs the program, and exits.
func (c *Command) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once
	os.Exit(c.Status(ctx, os.Args[1:]))
}

// Status runs the program, and returns its exit status: 2 for a bad command line, and 1 for any other error.
func (c *Command) Status(ctx context.Context, args []string) int {
	c.SetArgs(append([]string{}, args...))
	err := c.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	c.PrintErrf("%s: ", c.Name())
	for line := range strings.SplitSeq(err.Error(), "\n") {
		c.PrintErrf("%.1000s\n", Printable(line))
	}
	if c.JSON || slices.Contains(args, "--json") { // a bad flag stops the parsing
		_ = c.PrintJSON(map[string]string{"error": err.Error()})
	}
	if _, failed := errors.AsType[failure](err); failed {
		return 1
	}
	c.PrintErrf("See '%s --help'.\n", c.Name())
	return 2
}

// PrintJSON writes the result.
func (c *Command) PrintJSON(result any) error {
	encoder := json.NewEncoder(c.OutOrStdout())
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// PrintText writes the result for people.
func (c *Command) PrintText(text string) error {
	_, err := io.WriteString(c.OutOrStdout(), text)
	return err
}

// Files returns the files of a folder, or of a model that it downloads as they are opened.
func (c *Command) Files(ctx context.Context, nameOrFolder string) (fs.FS, error) {
	return hub.FromEnvironment(c.ErrOrStderr()).Open(ctx, nameOrFolder)
}

// OpenRuntime uses the installed plugins. Where the vector backend is not among them
// and the user has not chosen the folders, as under go run, it links that in.
func (c *Command) OpenRuntime(ctx context.Context) (*opkit.Runtime, error) {
	threads, vector := opkit.WithThreads(c.threads), opkit.WithBackend(native.New())
	if c.linked {
		return opkit.Open(ctx, threads, vector, opkit.WithBackendFolders())
	}
	if _, chosen := os.LookupEnv("OPKIT_BACKEND_PATH"); chosen {
		return opkit.Open(ctx, threads)
	}
	rt, err := opkit.Open(ctx, threads, opkit.WithoutAccelerationWarning())
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(rt.Backends(), isVector) {
		if err := rt.Close(); err != nil {
			return nil, err
		}
		if rt, err = opkit.Open(ctx, threads, vector); err != nil {
			return nil, err
		}
	}
	// Its process would only sit idle, since a Program falls back on builtin.
	_ = rt.Unload(ctx, "generic") // it need not be installed
	return rt, nil
}

// isVector goes by the name, since a backend of a high priority may have only a few ops.
func isVector(b opkit.BackendInfo) bool {
	return b.State == opkit.StateReady && slices.Contains([]string{"avx2", "avx512", "neon"}, b.Name)
}

// Benchmark times run, and prints that with a profile.
func (c *Command) Benchmark(rt *opkit.Runtime, run func() error, profile func() (opkit.Plan, error)) error {
	times, err := measure(c.duration, run)
	if err != nil {
		return err
	}
	p10, median, p90 := times[len(times)/10], times[len(times)/2], times[len(times)*9/10]
	plan, err := profile()
	if err != nil {
		return err
	}
	byOp, transports := map[string]time.Duration{}, map[string]string{}
	for _, step := range plan.Steps {
		byOp[step.Op] += step.Time
		for _, b := range rt.Backends() {
			if b.Name == step.Backend && b.State == opkit.StateReady {
				transports[b.Name] = b.Transport
			}
		}
	}
	if c.JSON {
		return c.PrintJSON(map[string]any{
			"median_ns": median, "p10_ns": p10, "p90_ns": p90,
			"threads": rt.Threads(), "backends": transports, "op_ns": byOp,
		})
	}
	return c.PrintText(fmt.Sprintf("%v\nmedian %s (%s to %s) on %d threads\n", plan,
		median.Round(time.Microsecond), p10.Round(time.Microsecond), p90.Round(time.Microsecond), rt.Threads()))
}

// measure warms run up, and returns the sorted times of its calls over about limit.
func measure(limit time.Duration, run func() error) (times []time.Duration, err error) {
	const fewest = 3
	for _, span := range []time.Duration{limit / 10, limit} {
		times = nil
		for end := time.Now().Add(span); len(times) < fewest || time.Now().Before(end); {
			start := time.Now()
			if err := run(); err != nil {
				return nil, err
			}
			times = append(times, max(time.Since(start), 1))
		}
	}
	slices.Sort(times)
	return times, nil
}

// Printable makes a line from a file safe to show on a terminal. It keeps the
// joiners that emoji and some scripts are written with.
func Printable(line string) string {
	var safe strings.Builder
	for _, r := range line {
		if r == '\t' || unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// Opsctl lists, runs, explains, tests and times opkit's kernels.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/printable"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// app holds the flags and streams that all commands share.
type app struct {
	stdout, stderr io.Writer
	json           bool
	backend        string
	threads        int
	attach         string
	precision      precisionFlag

	command  string // its name
	started  bool   // the command line was understood
	answered bool   // a JSON document has been written
}

// usageError marks a malformed argument.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "opsctl:", printable.Text(err.Error()))
	// A bad flag stops the parsing before --json is reached.
	if (a.json || slices.Contains(args, "--json") || slices.Contains(args, "--json=true")) && !a.answered {
		_ = a.printJSON(map[string]string{"error": err.Error()})
	}
	if _, malformed := errors.AsType[usageError](err); malformed || !a.started {
		fmt.Fprintf(stderr, "See '%s --help'.\n", command.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func (a *app) rootCommand() *cobra.Command {
	var version bool
	root := &cobra.Command{
		Use:           "opsctl",
		Short:         "List, run, explain, test and time tensor kernels",
		Long:          "opsctl lists, runs, explains, tests and times opkit's tensor kernels, and runs ONNX and Paddle models.\n\n" + environmentHelp,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if a.threads < 0 {
				return usagef("--threads is %d; want at least 1, or 0 for the default", a.threads)
			}
			a.command, a.started = command.Name(), true
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			if version {
				return a.printVersion()
			} else if a.json {
				return usagef("name a command")
			}
			return command.Help()
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.Flags().BoolVar(&version, "version", false, "the same as the version command")
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print one JSON document")
	flags.StringVar(&a.backend, "backend", "", "pin the backend with this `name`")
	flags.IntVar(&a.threads, "threads", 0, "use at most `n` threads (default: the CPUs allowed)")
	flags.Var(&a.precision, "precision", "allow kernels that round to this `dtype`, which is bfloat16; float32 allows none")
	flags.StringVar(&a.attach, "attach", "", "also use the backend that was started with --debug and printed this `address`")
	_ = root.RegisterFlagCompletionFunc("backend", a.completeBackends)
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	_ = root.RegisterFlagCompletionFunc("attach", completeFile)
	root.AddCommand(
		a.runCommand(),
		a.inferCommand(),
		orOnHost(a.explainCommand(), a.explainOnHost),
		orOnHost(a.listCommand(), a.listOnHost),
		a.describeCommand(),
		a.benchCommand(),
		orOnHost(a.backendsCommand(), a.backendsOnHost),
		orOnHost(a.doctorCommand(), a.doctorOnHost),
		a.topCommand(),
		a.reloadCommand(),
		a.unloadCommand(),
		a.soakCommand(),
		a.serveCommand(),
		a.versionCommand(),
		a.testCommand(),
		a.newBackendCommand(),
		a.installCommand(),
		a.replayCommand(),
		a.rollbackCommand(),
		a.uninstallCommand(),
	)
	refuseStrayWords(root)
	return root
}

// needsOne is cobra.ExactArgs(1) with a message that says what the argument is.
func needsOne(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, words []string) error {
		if len(words) != 1 {
			return usagef("got %d arguments; want one: %s", len(words), what)
		}
		return nil
	}
}

// refuseStrayWords has cobra's own commands fail on a word that they do not
// know, where they would print help and succeed.
func refuseStrayWords(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, words []string) error {
				_, _, err := root.Find(words)
				return err
			}
		case "completion":
			command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
		}
	}
}

const environmentHelp = `Environment:
  OPKIT_BACKEND_PATH      folders of opkit-backend-* programs, split like PATH; empty means none
                          (default: beside opsctl, then ~/.local/lib/opkit)
  OPKIT_DISABLE_FEATURES  CPU features to hide, such as avx2
  OPKIT_PRECISION         the default of --precision
  OPKIT_TRANSPORT         forces a level of the protocol: inline, shared or mailbox
  OPKIT_LAUNCHER          a command to put before each plugin's, such as qemu-aarch64
  OPKIT_CACHE_DIR         the folder for the private copies that plugins run from
  OPKIT_RECORD            a file in which to note the distinct calls, for --calls
  OPKIT_TRIAL             how many real calls a new version must get right before it takes over
  OPKIT_ADMIN             a socket on which run, bench, soak and serve answer --host
  OPKIT_LOG               logs to standard error at this level: trace, debug, info, warn or error`

// signalGrace is how long a call may go on after a signal.
const signalGrace = 2 * time.Second

// exitIfStuck ends the process soon after ctx has, unless done is called first.
// No context stops a read or a write that is blocked on a pipe or a terminal.
func (a *app) exitIfStuck(ctx context.Context, rt *opkit.Runtime) (done func()) {
	finished := make(chan struct{})
	context.AfterFunc(ctx, func() {
		select {
		case <-finished:
		case <-time.After(signalGrace):
			_ = rt.Close()
			fmt.Fprintln(a.stderr, "opsctl:", context.Cause(ctx))
			os.Exit(exitFailure)
		}
	})
	return func() { close(finished) }
}

// hostOptions are those that every Runtime of this command starts from.
func (a *app) hostOptions() []opkit.Option {
	options := []opkit.Option{opkit.WithThreads(a.threads), opkit.WithPrecision(a.precision.dtype)}
	if a.command != "serve" { // the others end soon, and can say which backend they used
		options = append(options, opkit.WithoutAccelerationWarning())
	}
	if !slices.Contains([]string{"run", "bench", "soak", "serve"}, a.command) { // the others must not take a service's socket
		options = append(options, opkit.WithAdmin(""))
	}
	return options
}

// withRuntime opens a Runtime for the time that use takes.
func (a *app) withRuntime(ctx context.Context, use func(*opkit.Runtime) error, options ...opkit.Option) error {
	rt, err := opkit.Open(ctx, append(a.hostOptions(), options...)...)
	if err != nil {
		return err
	}
	defer rt.Close()
	if a.attach != "" {
		if _, err := rt.Attach(ctx, a.attach); err != nil {
			return err
		}
	}
	return use(rt)
}

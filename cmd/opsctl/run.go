package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/atomicfile"
	"github.com/opkit/opkit/p2p"
	"github.com/opkit/opkit/tensorio"
)

func (a *app) runCommand() *cobra.Command {
	var files []string
	var seed uint64
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "run OP [NAME=VALUE]...",
		Short: "Run an op, and say which backend did and why",
		Long:  "Run an op, say which backend did and why, and print or save the outputs.\n\n" + argumentsHelp + "\n\n" + ranksHelp,
		Example: `  opsctl run add x='[[1,2],[3,4]]' y='[10,20]'
  opsctl run add x=a.npy y=b.npy -o c.npy
  opsctl run full shape=2,3 value=7 dtype=int64 --backend generic`,
		Args: needsOp, ValidArgsFunction: a.completeCall,
		RunE: func(command *cobra.Command, words []string) error {
			ctx := command.Context()
			run := func(rt *opkit.Runtime, c *call) error { return a.run(ctx, rt, c, seed, files) }
			switch {
			case timeout <= 0:
				return usagef("--timeout is %v; want more than 0, such as 30s", timeout)
			case isRankOp(words[0]):
				return a.withRankCall(ctx, words, timeout, run)
			}
			return a.withCall(ctx, words, run)
		},
	}
	command.Flags().StringArrayVarP(&files, "output", "o", nil, "write an output to `file` (.npy, .npz or .safetensors); give one for each")
	command.Flags().DurationVar(&timeout, "timeout", p2p.DefaultTimeout, "how long a message between ranks may take, the wait for the peer included")
	_ = command.RegisterFlagCompletionFunc("output", completeFile)
	addSeedFlag(command, &seed)
	return command
}

const defaultSeed = 1

func addSeedFlag(command *cobra.Command, seed *uint64) {
	command.Flags().Uint64Var(seed, "seed", defaultSeed, "fill descriptions from this `seed`")
}

type runResult struct {
	Backend  string       `json:"backend"`
	Reason   string       `json:"reason"`
	Inserted []string     `json:"inserted"`
	Outputs  []outputJSON `json:"outputs"` // last, for printWithValues
}

func (a *app) run(ctx context.Context, rt *opkit.Runtime, c *call, seed uint64, files []string) error {
	if err := checkFolders(files); err != nil {
		return err
	}
	if len(c.op.Outputs) == 0 || !c.op.Outputs[0].List {
		if err := checkFileCount(c, files, len(c.op.Outputs)); err != nil {
			return err
		}
	}
	args, _, err := c.loaded(rt, seed)
	if err != nil {
		return err
	}
	if isRankOp(c.op.Name) {
		if err := checkSavable(ctx, rt, c, args, files); err != nil {
			return err
		}
	}
	var why opkit.Explanation
	outputs, err := rt.Run(ctx, c.op.Name, append(args, opkit.Pin(a.backend), opkit.Report(&why))...)
	if err != nil {
		return err
	}
	if err := checkFileCount(c, files, len(outputs)); err != nil {
		return err
	}
	if err := saveAll(files, outputs); err != nil {
		return err
	}
	result := runResult{Backend: why.Backend, Reason: why.Reason, Inserted: why.Inserted, Outputs: []outputJSON{}}
	for i, t := range outputs {
		out := describeOutput(c.op, i, t.Meta())
		if len(files) > 0 {
			out.File = files[i]
		}
		result.Outputs = append(result.Outputs, out)
	}
	if slices.Contains(files, "/dev/stdout") {
		a.stdout = a.stderr // standard output is carrying a tensor file
	}
	if a.json && len(files) == 0 {
		return a.printWithValues(result, outputs)
	}
	return a.print(result, func(w io.Writer) { result.print(w, c.op.Name, outputs) })
}

func (r *runResult) print(w io.Writer, op string, outputs []*opkit.Tensor) {
	fmt.Fprintf(w, "%s ran on %s: %s\n", op, r.Backend, r.Reason)
	printInserted(w, r.Inserted)
	for i, out := range r.Outputs {
		if out.File != "" {
			fmt.Fprintf(w, "%s: %v, written to %s\n", out.Name, outputs[i].Meta(), out.File)
		} else {
			fmt.Fprintf(w, "%s: %v\n%v\n", out.Name, outputs[i].Meta(), outputs[i])
		}
	}
}

func printInserted(w io.Writer, steps []string) {
	for _, step := range steps {
		fmt.Fprintln(w, "inserted:", step)
	}
}

// checkFolders refuses, before any work is done, what could not be saved after it.
func checkFolders(files []string) error {
	for i, file := range files {
		if err := atomicfile.Check(file); err != nil {
			return fmt.Errorf("cannot write %s: %w", file, err)
		}
		if slices.ContainsFunc(files[:i], func(other string) bool { return filepath.Clean(other) == filepath.Clean(file) }) {
			return usagef("-o %s is given twice; each output needs a file of its own", file)
		}
	}
	return nil
}

func checkFileCount(c *call, files []string, outputs int) error {
	if len(files) != 0 && len(files) != outputs {
		return fmt.Errorf("%s: the number of -o files is %d; want %d, one for each output", c.op.Name, len(files), outputs)
	}
	return nil
}

// saveAll writes no file unless every output suits its format.
func saveAll(files []string, outputs []*opkit.Tensor) error {
	for i, file := range files {
		if err := tensorio.CheckSave(file, outputs[i].DType()); err != nil {
			return err
		}
	}
	for i, file := range files {
		if err := tensorio.Save(file, outputs[i]); err != nil {
			return err
		}
	}
	return nil
}

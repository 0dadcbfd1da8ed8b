package main

import (
	"context"
	"errors"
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
		Use:   "run OP|MODEL [NAME=VALUE]...",
		Short: "Run an op or a model, and print or save the outputs",
		Long:  "Run an op or a model, and print or save the outputs. For an op, say which backend ran it and why.\n\n" + argumentsHelp + "\n\n" + ranksHelp,
		Example: `  opsctl run add x='[[1,2],[3,4]]' y='[10,20]'
  opsctl run add x=a.npy y=b.npy -o c.npy
  opsctl run full shape=2,3 value=7 dtype=int64 --backend generic
  opsctl run model.onnx image=cat.npy -o scores.npy`,
		Args: needsOp, ValidArgsFunction: a.completeCall,
		RunE: func(command *cobra.Command, words []string) error {
			ctx := command.Context()
			run := func(rt *opkit.Runtime, c *call) error { return a.run(ctx, rt, c, seed, files) }
			switch {
			case timeout <= 0:
				return usagef("--timeout is %v; want more than 0, such as 30s", timeout)
			case isModel(words[0]):
				return a.withModel(ctx, words, func(m *modelCall) error { return a.runModel(ctx, m, seed, files) })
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
		if err := checkFileCount(c.op.Name, files, len(c.op.Outputs)); err != nil {
			return err
		}
	}
	loaded, err := c.load(rt, seed)
	if err != nil {
		return err
	}
	args := loaded.args()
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
	if err := checkFileCount(c.op.Name, files, len(outputs)); err != nil {
		return err
	}
	described := make([]outputJSON, len(outputs))
	for i, t := range outputs {
		described[i] = describeOutput(c.op, i, t.Meta())
	}
	document := func(outputs []outputJSON) any { return runResult{why.Backend, why.Reason, why.Inserted, outputs} }
	return a.deliver(outputs, described, files, document, func(w io.Writer) {
		fmt.Fprintf(w, "%s ran on %s: %s\n", c.op.Name, why.Backend, why.Reason)
		printInserted(w, why.Inserted)
	})
}

// deliver saves or prints the outputs of a run. They come last in the JSON document, and after the heading in text.
func (a *app) deliver(tensors []*opkit.Tensor, outputs []outputJSON, files []string, document func([]outputJSON) any, heading func(io.Writer)) error {
	if err := saveAll(files, tensors); err != nil {
		return err
	}
	for i, file := range files {
		outputs[i].File = file
	}
	if slices.Contains(files, "/dev/stdout") {
		a.stdout = a.stderr // standard output is carrying a tensor file
	}
	if a.json && len(files) == 0 {
		return a.printWithValues(document([]outputJSON{}), outputs, tensors)
	}
	return a.print(document(outputs), func(w io.Writer) {
		heading(w)
		for i, out := range outputs {
			if out.File != "" {
				fmt.Fprintf(w, "%s: %v, written to %s\n", oneLine(out.Name), tensors[i].Meta(), out.File)
			} else {
				fmt.Fprintf(w, "%s: %v\n%v\n", oneLine(out.Name), tensors[i].Meta(), tensors[i])
			}
		}
	})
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

func checkFileCount(name string, files []string, outputs int) error {
	if len(files) != 0 && len(files) != outputs {
		return fmt.Errorf("%s: the number of -o files is %d; want %d, one for each output", name, len(files), outputs)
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

// checkSavable refuses what saving would, while the message is still the sender's.
func checkSavable(ctx context.Context, rt *opkit.Runtime, c *call, args []opkit.Arg, files []string) error {
	outputs, err := rt.Infer(ctx, c.op.Name, args...)
	if err != nil {
		return err
	}
	if err := checkFileCount(c.op.Name, files, len(outputs)); err != nil {
		return err
	}
	for i, file := range files {
		err = errors.Join(err, tensorio.CheckSave(file, outputs[i].DType))
	}
	return err
}

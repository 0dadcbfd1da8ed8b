package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit/backends/generic"
	"github.com/opkit/opkit/internal/check/conform/process"
	"github.com/opkit/opkit/internal/format/callfile"
	"github.com/opkit/opkit/internal/plugin/trial"
	"github.com/opkit/opkit/kerneltest"
)

type replayJSON struct {
	Backend string `json:"backend"`
	Call    string `json:"call"`
}

func (a *app) replayCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "replay FILE",
		Short: "Run a backend on the call that a trial saved",
		Long: "Replay runs the call at which a host refused a backend, with the same values, and judges the result as the\n" +
			"host did. --backend takes a name or a path. The status is 0 if the result is now right.",
		Example:           "  opsctl replay opkit-trial-1234.json --backend ./opkit-backend-mine",
		Args:              needsOne("the file that the refusal names"),
		ValidArgsFunction: completeFile,
		RunE: func(command *cobra.Command, words []string) error {
			if a.backend == "" && a.attach == "" {
				return usagef("name the backend to run it on, with --backend")
			}
			saved, err := trial.Read(words[0])
			if err != nil {
				return err
			}
			subjects, err := (&tester{app: a}).subjects(command.Context())
			if err != nil {
				return err
			} else if subjects[0].path == "" {
				return fmt.Errorf("%s is not a plugin", a.backend)
			}
			return a.replay(command.Context(), saved, subjects[0].path)
		},
	}
}

func (a *app) replay(ctx context.Context, saved *trial.Saved, path string) error {
	backend, err := process.Open(path)
	if err != nil {
		return err
	}
	defer backend.Close()
	runner, description, err := backend.Start(ctx)
	if err != nil {
		return err
	}
	sample, err := saved.Sample(description)
	if err != nil {
		return fmt.Errorf("the saved call: %w", err)
	}
	examiner := trial.Examiner{
		Runner: runner, Description: description, Memory: backend.Memory,
		Reference: generic.New().Describe().Kernels, Precision: saved.Precision(), Patience: kerneltest.DefaultTimeout,
	}
	if a.attach != "" {
		examiner.Patience = debuggerTimeout
	}
	if _, err := examiner.Examine(ctx, sample); errors.Is(err, trial.ErrUndecided) {
		return err
	} else if err != nil {
		return fmt.Errorf("%s fails %w", description.Name, err)
	}
	result := replayJSON{description.Name, callfile.Describe(sample.Definition, &sample.Call)}
	return a.print(result, func(w io.Writer) { fmt.Fprintln(w, result.Backend, "passes", result.Call) })
}

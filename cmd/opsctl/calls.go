package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/callfile"
	"github.com/opkit/opkit/internal/kernel/engine"
)

const callsHelp = `--calls takes a file that a host has written under OPKIT_RECORD=FILE. It also takes a model, which is
run once with the backend serving; its inputs are then the arguments, each as NAME=TENSOR.`

// modelPatience is how many of the kit's timeouts a model may take to load and run once.
const modelPatience = 5

// callSource is the value of --calls, with the inputs of a model.
type callSource struct {
	path   string
	inputs []string
	text   []byte // nil for a model
}

func (s *callSource) addFlag(command *cobra.Command, usage string) {
	command.Flags().StringVar(&s.path, "calls", "", usage)
	_ = command.RegisterFlagCompletionFunc("calls", completeFile)
}

func (s *callSource) isModel() bool { return s.path != "" && s.text == nil }

// open reads the file, if one was given, before any backend is started. Words are the arguments that may be a model's inputs.
func (s *callSource) open(command *cobra.Command, words []string) error {
	switch {
	case s.path == "" && command.Flags().Changed("calls"):
		return usagef("--calls is empty; want a file of recorded calls, or a model")
	case s.path == "" && len(words) > 0:
		return usagef("unexpected argument %q; only a model after --calls takes some", words[0])
	case s.path == "":
		return nil
	}
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := callfile.ReadAll(file)
	if err != nil {
		return err
	}
	switch _, err := callfile.Parse(text); {
	case errors.Is(err, callfile.ErrOtherFormat) && isModel(filepath.Base(s.path)):
		s.inputs = words
		return needsOp(command, s.modelWords())
	case errors.Is(err, callfile.ErrOtherFormat):
		return fmt.Errorf("%s: %w; nor does it end in .onnx or .json, as a model does", s.path, err)
	case err != nil:
		return fmt.Errorf("%s: %w", s.path, err)
	case len(words) > 0:
		return usagef("unexpected argument %q; %s has recorded calls, and only a model takes inputs", words[0], s.path)
	}
	s.text = text
	return nil
}

func (s *callSource) modelWords() []string { return slices.Concat([]string{s.path}, s.inputs) }

// callsFor returns the text of the calls, or nil if there is no source. If the backend at path keeps a model from
// finishing, it returns both the error and the calls so far, among which the kit may find the cause.
func (a *app) callsFor(ctx context.Context, s *callSource, path string, timeout time.Duration) ([]byte, error) {
	if !s.isModel() {
		return s.text, nil
	}
	folder, err := os.MkdirTemp("", "opsctl-calls-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	recording, limit := filepath.Join(folder, "calls"), modelPatience*min(timeout, 24*time.Hour)
	var lost error // which a host hides, by repeating the steps elsewhere
	noteLoss := func(call opkit.CallInfo) {
		if lost == nil && errors.As(call.Err, new(*engine.LostError)) {
			lost = fmt.Errorf("backend %s died while it ran %s: %w", call.Backend, s.path, call.Err)
		}
	}
	failure := a.withCandidate(ctx, path, func(rt *opkit.Runtime, _ string) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return a.usingModel(ctx, s.modelWords(), func(m *modelCall) error {
			m.assumeFixedInputs()
			args, err := m.loaded(defaultSeed)
			if err != nil {
				return err
			}
			return m.runner(ctx, args)()
		})(rt)
	}, opkit.WithRecording(recording), opkit.WithoutQuickCheck(), opkit.WithCallHook(noteLoss))
	if errors.Is(failure, context.DeadlineExceeded) {
		failure = fmt.Errorf("%s did not finish within %v: %w", s.path, limit, failure)
	} else if failure != nil && !errors.As(failure, new(*opkit.KernelError)) {
		return nil, failure
	}
	text, err := os.ReadFile(recording)
	return text, errors.Join(failure, lost, err)
}

// withCandidate is withRuntime with the backend at path serving, or with builtin if there is no path.
// It records only if an option says so, lest made-up calls join the real ones.
func (a *app) withCandidate(ctx context.Context, path string, use func(rt *opkit.Runtime, name string) error, options ...opkit.Option) error {
	return a.withRuntime(ctx, func(rt *opkit.Runtime) (err error) {
		info := opkit.BackendInfo{Name: "builtin"}
		if path != "" && path != a.attach {
			if info, err = rt.Load(ctx, path); err != nil {
				return err
			}
		}
		return use(rt, info.Name)
	}, append([]opkit.Option{opkit.WithRecording(""), opkit.WithTrial(0)}, options...)...)
}

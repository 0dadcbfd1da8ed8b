package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/admin"
	"github.com/opkit/opkit/meta"
)

// hostRun is the work of a command on a running host.
type hostRun func(ctx context.Context, host *admin.Client, words []string) error

// orOnHost gives a command the flag --host, with which it runs onHost instead, and starts no backend.
func orOnHost(command *cobra.Command, onHost hostRun) *cobra.Command {
	path, here := hostFlag(command, "ask the running host whose OPKIT_ADMIN is this `socket`"), command.RunE
	command.RunE = func(command *cobra.Command, words []string) error {
		if !command.Flags().Changed("host") {
			return here(command, words)
		}
		return runOnHost(command, *path, words, onHost)
	}
	return command
}

// onlyOnHost completes a command that means nothing without a running host.
func onlyOnHost(command *cobra.Command, onHost hostRun) *cobra.Command {
	hostFlag(command, "the running host's `socket` (default: OPKIT_ADMIN)")
	command.RunE = func(command *cobra.Command, words []string) error {
		return runOnHost(command, hostPath(command), words, onHost)
	}
	return command
}

func hostFlag(command *cobra.Command, usage string) *string {
	path := command.Flags().String("host", "", usage)
	_ = command.RegisterFlagCompletionFunc("host", completeFile)
	return path
}

func hostPath(command *cobra.Command) string {
	if flag := command.Flag("host"); flag.Changed {
		return flag.Value.String()
	}
	return os.Getenv("OPKIT_ADMIN")
}

func runOnHost(command *cobra.Command, path string, words []string, onHost hostRun) error {
	if path == "" {
		return usagef("give --host the path of a running host's socket, which is its OPKIT_ADMIN")
	}
	for _, name := range []string{"threads", "precision", "attach"} {
		if command.Flags().Changed(name) {
			return usagef("--%s does not go with --host: a running host keeps its own settings", name)
		}
	}
	host, err := admin.Dial(command.Context(), path)
	if err != nil {
		return err
	}
	return onHost(command.Context(), host, words)
}

// askAll puts questions that take no argument, and fills in their answers.
func askAll(ctx context.Context, host *admin.Client, answers map[admin.Request]any) error {
	for request, answer := range answers {
		if err := host.Ask(ctx, request, nil, answer); err != nil {
			return err
		}
	}
	return nil
}

// hostOps returns the host's op that the first word names, or with no words, all its ops.
func hostOps(ctx context.Context, host *admin.Client, words []string) (ops []*meta.Op, err error) {
	var name string
	if len(words) > 0 {
		if name = words[0]; name == "" {
			return nil, usagef("the op's name is empty")
		}
	}
	var outlines []admin.Op
	if err := host.Ask(ctx, admin.AskOps, name, &outlines); err != nil {
		return nil, err
	} else if len(outlines) == 0 {
		return nil, fmt.Errorf("the host has no op %q", name)
	}
	for _, outline := range outlines {
		ops = append(ops, outline.Definition())
	}
	return ops, nil
}

// forHost describes a call to a running host. No input's data is read.
func (a *app) forHost(ctx context.Context, c *call) (admin.Call, error) {
	sent := admin.Call{Op: c.op.Name, Pin: a.backend, Attrs: map[string]admin.Value{}}
	for _, in := range c.inputs {
		m, err := in.describe()
		if err != nil {
			return sent, c.op.Blame(in.name, err)
		}
		sent.Inputs = append(sent.Inputs, admin.Input{Name: in.name, DType: m.DType, Shape: m.Dims, Layout: m.Layout})
	}
	for name, value := range c.attrs {
		sent.Attrs[name] = admin.Value{Attribute: value}
	}
	if len(c.tensorAttrs) == 0 {
		return sent, nil
	}
	return sent, a.withRuntime(ctx, func(rt *opkit.Runtime) error { // only to read files into
		defer a.exitIfStuck(ctx, rt)()
		random := seeded(defaultSeed)
		for _, given := range c.tensorAttrs {
			t, err := given.load(rt, random, 0)
			if err != nil {
				return c.op.Blame(given.name, err)
			}
			elements, err := attr.Snapshot(t)
			if err != nil {
				return c.op.Blame(given.name, err)
			}
			sent.Attrs[given.name] = admin.Value{Attribute: attr.OfTensor(elements)}
		}
		return nil
	}, opkit.WithBackendFolders())
}

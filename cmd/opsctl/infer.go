package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
)

func (a *app) inferCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "infer OP|MODEL [NAME=VALUE]...",
		Short: "Infer the dtype, shape and layout of an op's or a model's outputs",
		Long: "Run InferMeta alone, as while a graph is being built: a dim may be -1, and a size\n" +
			"that is held in a tensor counts as unknown.\n\n" + argumentsHelp,
		Example: "  opsctl infer add x='float32[-1,1,3]' y='float32[4,1]'",
		Args:    needsOp, ValidArgsFunction: a.completeCall,
		RunE: func(command *cobra.Command, words []string) error {
			ctx := command.Context()
			if isModel(words[0]) {
				return a.withModel(ctx, words, func(m *modelCall) error { return a.inferModel(ctx, m) })
			}
			return a.withCall(ctx, words, func(rt *opkit.Runtime, c *call) error { return a.infer(ctx, rt, c) })
		},
	}
}

func (a *app) infer(ctx context.Context, rt *opkit.Runtime, c *call) error {
	args, err := c.described(rt, nil)
	if err != nil {
		return err
	}
	metas, err := rt.Infer(ctx, c.op.Name, args...)
	if err != nil {
		return err
	}
	outputs := make([]outputJSON, len(metas))
	for i, m := range metas {
		outputs[i] = describeOutput(c.op, i, m)
	}
	return a.print(map[string]any{"outputs": outputs}, func(w io.Writer) {
		for i, m := range metas {
			fmt.Fprintf(w, "%s: %v\n", outputs[i].Name, m)
		}
	})
}

package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/admin"
)

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain OP|MODEL [NAME=VALUE]...",
		Short: "Say why each backend would win or lose a call, or show a model's plan",
		Long: "Say why each backend would win or lose a call, without running it. For a model, show each step's\n" +
			"backend, and why any is not on the best one. A model whose steps depend on its data is run once.\n\n" + argumentsHelp,
		Example: "  opsctl explain add x='float32[1000000]' y='float32[1]'",
		Args:    needsOp, ValidArgsFunction: a.completeCall,
		RunE: func(command *cobra.Command, words []string) error {
			if isModel(words[0]) {
				return a.withModel(command.Context(), words, func(m *modelCall) error { return a.explainModel(command.Context(), m) })
			}
			return a.withCall(command.Context(), words, func(rt *opkit.Runtime, c *call) error {
				args, err := c.described(rt, seeded(defaultSeed))
				if err != nil {
					return err
				}
				why, err := rt.Explain(command.Context(), c.op.Name, append(args, opkit.Pin(a.backend))...)
				if err != nil {
					return err
				}
				return a.print(why, func(w io.Writer) { printExplanation(w, &why) })
			})
		},
	}
}

func (a *app) explainOnHost(ctx context.Context, host *admin.Client, words []string) error {
	if isModel(words[0]) {
		return usagef("with --host, explain takes an op and not a model; 'opsctl top' shows where a host's steps run")
	}
	ops, err := hostOps(ctx, host, words)
	if err != nil {
		return err
	}
	c, err := parseArguments(ops[0], words[1:])
	if err != nil {
		return err
	}
	sent, err := a.forHost(ctx, c)
	if err != nil {
		return err
	}
	var why opkit.Explanation
	if err := host.Ask(ctx, admin.AskExplain, sent, &why); err != nil {
		return err
	}
	return a.print(why, func(w io.Writer) { printExplanation(w, &why) })
}

func printExplanation(w io.Writer, why *opkit.Explanation) {
	fmt.Fprintf(w, "%s for %v %v would run on %s\n", why.Key.Op, why.Key.DType, why.Key.Layout, why.Backend)
	printInserted(w, why.Inserted)
	rows := [][]string{{}, {"BACKEND", "RESULT", "REASON"}}
	for _, c := range why.Candidates {
		result := "lost"
		if c.Chosen {
			result = "won"
		}
		rows = append(rows, []string{c.Backend, result, c.Reason})
	}
	printTable(w, rows)
}

package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/admin"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list [OP]",
		Short:   "List the kernels, as a matrix of op by backend",
		Example: "  opsctl list\n  opsctl list add --json\n  opsctl list --backend generic",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: a.completeOp,
		RunE: func(command *cobra.Command, words []string) error {
			return a.withOps(command.Context(), words, func(rt *opkit.Runtime) error { return a.list(rt, words) })
		},
	}
}

func (a *app) list(rt *opkit.Runtime, words []string) error {
	if len(words) == 0 {
		return a.printKernels(rt.Ops(), rt.Kernels())
	}
	op, err := rt.Op(words[0])
	if err != nil {
		return err
	}
	return a.printKernels([]*meta.Op{op}, rt.Kernels())
}

func (a *app) listOnHost(ctx context.Context, host *admin.Client, words []string) error {
	ops, err := hostOps(ctx, host, words)
	if err != nil {
		return err
	}
	var keys []registry.Key
	if err := host.Ask(ctx, admin.AskKernels, nil, &keys); err != nil {
		return err
	}
	return a.printKernels(ops, keys)
}

// printKernels shows those of the keys that are for the ops.
func (a *app) printKernels(ops []*meta.Op, keys []registry.Key) error {
	if a.backend != "" {
		if keys = slices.DeleteFunc(keys, func(k registry.Key) bool { return k.Backend != a.backend }); len(keys) == 0 {
			return fmt.Errorf("no backend named %q is serving; 'opsctl backends' shows those that were found", a.backend)
		}
	}
	backends := backendsOf(keys)
	keys = slices.DeleteFunc(keys, func(k registry.Key) bool {
		return !slices.ContainsFunc(ops, func(op *meta.Op) bool { return op.Name == k.Op })
	})
	return a.print(keys, func(w io.Writer) { printMatrix(w, ops, backends, keys) })
}

func backendsOf(keys []registry.Key) (names []string) {
	for _, k := range keys {
		if !slices.Contains(names, k.Backend) {
			names = append(names, k.Backend)
		}
	}
	slices.Sort(names)
	return names
}

func printMatrix(w io.Writer, ops []*meta.Op, backends []string, keys []registry.Key) {
	cells := map[[2]string][]registry.Key{}
	for _, k := range keys {
		cells[[2]string{k.Op, k.Backend}] = append(cells[[2]string{k.Op, k.Backend}], k)
	}
	rows := [][]string{append([]string{"OP"}, backends...)}
	for _, op := range ops {
		row := []string{op.Name}
		for _, backend := range backends {
			row = append(row, summarize(op, cells[[2]string{op.Name, backend}]))
		}
		rows = append(rows, row)
	}
	printTable(w, rows)
	fmt.Fprintln(w, "\n\"all\" is every dtype that the op is defined for; @ marks kernels for one layout.")
}

// summarize describes one backend's kernels for an op, in a few words.
func summarize(op *meta.Op, keys []registry.Key) string {
	if op.View {
		return "(view)"
	}
	var parts []string
	for layout := attr.AnyLayout; layout.Valid(); layout++ {
		var dtypes meta.DTypeSet
		for _, k := range keys {
			if k.Layout == layout {
				dtypes |= meta.SetOf(k.DType)
			}
		}
		part := shortDTypes(dtypes)
		if dtypes == 0 {
			continue
		} else if dtypes == op.DTypes {
			part = "all"
		}
		if layout != attr.AnyLayout {
			part += "@" + layout.String()
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return "-"
	}
	return strings.Join(parts, " ")
}

func shortDTypes(dtypes meta.DTypeSet) string {
	return strings.NewReplacer("bfloat", "bf", "float", "f", "uint", "u", "int", "i", "complex", "c", " ", "").Replace(dtypes.String())
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/admin"
)

func (a *app) backendsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backends",
		Short: "List every backend found, serving or not, and why",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.withRuntime(command.Context(), func(rt *opkit.Runtime) error {
				backends := rt.Backends()
				return a.print(backends, func(w io.Writer) { printBackends(w, backends) })
			})
		},
	}
}

func (a *app) backendsOnHost(ctx context.Context, host *admin.Client, _ []string) error {
	var backends []opkit.BackendInfo
	if err := host.Ask(ctx, admin.AskBackends, nil, &backends); err != nil {
		return err
	}
	return a.print(backends, func(w io.Writer) { printBackends(w, backends) })
}

func printBackends(w io.Writer, backends []opkit.BackendInfo) {
	rows := [][]string{{"NAME", "STATE", "PID", "PRIORITY", "KERNELS", "TRANSPORT", "VERSION", "SHA256", "FILE"}}
	for _, b := range backends {
		pid := "-"
		if b.Pid != 0 {
			pid = strconv.Itoa(b.Pid)
		}
		rows = append(rows, []string{
			b.Name, string(b.State), pid, strconv.Itoa(b.Priority), strconv.Itoa(b.Kernels), cmp.Or(b.Transport, "-"),
			cmp.Or(b.Version, "-"), fmt.Sprintf("%.12s", cmp.Or(b.SHA256, "-")), cmp.Or(b.Path, "-"),
		})
	}
	printTable(w, rows)
	for _, b := range backends {
		if b.Reason != "" {
			subject := b.Name + " is " + string(b.State)
			if b.State == opkit.StateTrial { // the reason says so
				subject = b.Name
			}
			fmt.Fprintf(w, "\n%s: %s\n", subject, strings.ReplaceAll(b.Reason, "\n", "\n    "))
			printRemedy(w, b.Remedy)
		}
	}
}

func printRemedy(w io.Writer, remedy string) {
	if remedy != "" {
		fmt.Fprintln(w, "  remedy:", remedy)
	}
}

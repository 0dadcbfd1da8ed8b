package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/admin"
)

func (a *app) reloadCommand() *cobra.Command {
	return onlyOnHost(&cobra.Command{
		Use:     "reload NAME --host SOCKET",
		Short:   "Have a running host start a backend afresh from its file, which also ends a quarantine",
		Example: "  opsctl reload avx2 --host /run/app/opkit.sock",
		Args:    needsOne("a backend's name"), ValidArgsFunction: completeHostPlugins,
	}, func(ctx context.Context, host *admin.Client, words []string) error {
		var info opkit.BackendInfo
		if err := host.Do(ctx, admin.DoReload, words[0], &info); err != nil {
			return err
		}
		return a.print(info, func(w io.Writer) { printBackends(w, []opkit.BackendInfo{info}) })
	})
}

type unloadJSON struct {
	Name  string             `json:"name"`
	State opkit.BackendState `json:"state"`
}

func (a *app) unloadCommand() *cobra.Command {
	return onlyOnHost(&cobra.Command{
		Use:     "unload NAME --host SOCKET",
		Short:   "Have a running host take a backend out of service, until it is reloaded or its file changes",
		Example: "  opsctl unload avx512 --host /run/app/opkit.sock",
		Args:    needsOne("a backend's name"), ValidArgsFunction: completeHostPlugins,
	}, func(ctx context.Context, host *admin.Client, words []string) error {
		if err := host.Do(ctx, admin.DoUnload, words[0], new(any)); err != nil {
			return err
		}
		return a.print(unloadJSON{words[0], opkit.StateUnloaded}, func(w io.Writer) {
			fmt.Fprintf(w, "%s is unloaded, until it is reloaded or its file changes\n", words[0])
		})
	})
}

func completeHostPlugins(command *cobra.Command, words []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	var backends []opkit.BackendInfo
	if host, err := admin.Dial(command.Context(), hostPath(command)); err == nil && len(words) == 0 {
		_ = host.Ask(command.Context(), admin.AskBackends, nil, &backends) // with no answer there is nothing to offer
	}
	for _, b := range backends {
		if b.Path != "" {
			names = append(names, oneLine(b.Name))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

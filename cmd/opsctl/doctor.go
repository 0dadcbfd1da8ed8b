package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/admin"
	"github.com/opkit/opkit/internal/kernel/cpu"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Show the CPU's features, the folders searched, and each refusal with its remedy",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.withRuntime(command.Context(), func(rt *opkit.Runtime) error {
				d := diagnose(admin.Describe(rt), rt.Stats(), rt.Folders(), rt.Backends())
				return a.print(d, d.print)
			})
		},
	}
}

func (a *app) doctorOnHost(ctx context.Context, host *admin.Client, _ []string) error {
	var stats opkit.Stats
	var folders []opkit.FolderInfo
	var backends []opkit.BackendInfo
	if err := askAll(ctx, host, map[admin.Request]any{admin.AskStats: &stats, admin.AskFolders: &folders, admin.AskBackends: &backends}); err != nil {
		return err
	}
	d := diagnose(host.Host, stats, folders, backends)
	return a.print(d, d.print)
}

type diagnosis struct {
	Platform     string              `json:"platform"`
	CPU          string              `json:"cpu"`
	Features     []string            `json:"features"`
	Threads      int                 `json:"threads"`
	MemoryBudget int                 `json:"memory_budget"`
	Environment  []string            `json:"environment"`
	Folders      []opkit.FolderInfo  `json:"folders"`
	Backends     []opkit.BackendInfo `json:"backends"`
	Accelerated  bool                `json:"accelerated"`
	// Missing names the best bundled backend for this CPU, if it was not found.
	Missing string `json:"missing,omitempty"`
}

func diagnose(host admin.Host, stats opkit.Stats, folders []opkit.FolderInfo, backends []opkit.BackendInfo) *diagnosis {
	return &diagnosis{
		Platform: host.Platform, CPU: host.CPU, Features: host.Features, Threads: host.Threads, Environment: host.Environment,
		MemoryBudget: stats.Memory.Budget, Folders: folders, Backends: backends,
		Accelerated: host.Accelerated, Missing: missingBackend(host.Features, backends),
	}
}

func missingBackend(features []string, found []opkit.BackendInfo) string {
	best := cpu.BestBackend(features)
	if slices.ContainsFunc(found, func(b opkit.BackendInfo) bool { return b.Name == best }) {
		return ""
	}
	return best
}

func (d *diagnosis) print(w io.Writer) {
	fmt.Fprintf(w, "CPU:      %s, %s, %d threads\nFeatures: %s\nMemory:   a budget of %.1f GiB for tensors\n",
		d.CPU, d.Platform, d.Threads, strings.Join(vectorFeatures(d.Features), " "), float64(d.MemoryBudget)/(1<<30))
	for _, pair := range d.Environment {
		fmt.Fprintf(w, "Setting:  %q\n", pair)
	}
	fmt.Fprintln(w, "\nFolders searched, best first:")
	if len(d.Folders) == 0 {
		fmt.Fprintln(w, "  none")
	}
	for _, folder := range d.Folders {
		switch {
		case !folder.Exists:
			fmt.Fprintf(w, "  %s: does not exist\n", folder.Path)
		case folder.Reason != "":
			fmt.Fprintf(w, "  %s: %s\n", folder.Path, folder.Reason)
			printRemedy(w, folder.Remedy)
		default:
			fmt.Fprintf(w, "  %s: %d backend file(s)\n", folder.Path, folder.Backends)
		}
	}
	fmt.Fprintln(w)
	printBackends(w, d.Backends)
	if !d.Accelerated {
		fmt.Fprintln(w, "\nNo accelerated backend is serving, so every op runs in portable Go.")
	}
	if d.Missing != "" {
		fmt.Fprintf(w, "\nThe best backend for this CPU is %s, which is not installed.\n", d.Missing)
		printRemedy(w, "put opkit-backend-"+d.Missing+" in one of the folders; make install and the archives have it")
	}
}

// vectorFeatures keeps those that matter to kernels. The JSON has them all.
func vectorFeatures(features []string) []string {
	prefixes := []string{"sse", "ssse", "avx", "fma", "f16c", "amx", "neon", "asimd", "dotprod", "fphp", "sve"}
	return slices.DeleteFunc(slices.Clone(features), func(name string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

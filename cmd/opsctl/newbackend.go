package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit/internal/tool/scaffold"
)

func (a *app) newBackendCommand() *cobra.Command {
	var checkout string
	command := &cobra.Command{
		Use:     "new-backend NAME",
		Short:   "Write a Go module in ./NAME with one working kernel, a test and a README",
		Example: "  opsctl new-backend mine\n  opsctl new-backend mine --opkit-dir ~/src/opkit",
		Args:    needsOne("a name for the backend"),
		RunE: func(command *cobra.Command, words []string) error {
			return a.newBackend(command.Context(), words[0], checkout)
		},
	}
	command.Flags().StringVar(&checkout, "opkit-dir", "", "build on the checkout of opkit in this `folder` (default: the opkit that opsctl came from)")
	_ = command.MarkFlagDirname("opkit-dir")
	return command
}

func (a *app) newBackend(ctx context.Context, name, checkout string) error {
	if err := scaffold.CheckName(name); err != nil {
		return usageError{err}
	}
	source, err := scaffold.Own()
	if checkout != "" {
		source, err = scaffold.Checkout(checkout)
	}
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	if err := scaffold.Write(dir, name, source); err != nil {
		return err
	}
	if source.Dir == "" {
		tidy := exec.CommandContext(ctx, "go", "mod", "tidy")
		tidy.Dir, tidy.Stderr = dir, a.stderr
		if err := tidy.Run(); err != nil {
			return fmt.Errorf("wrote %s, but it needs 'go mod tidy', which failed: %w", dir, err)
		}
	}
	return a.print(map[string]string{"name": name, "dir": dir}, func(w io.Writer) {
		fmt.Fprintf(w, `Wrote the backend %[1]s. Its kernels are in %[1]s/kernels.go. Next:

  cd %[1]s
  go test ./...
  go build -o %[2]s .
  opsctl install ./%[2]s
`, name, scaffold.Program(name, runtime.GOOS))
	})
}

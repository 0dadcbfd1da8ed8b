package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit/internal/tool/scaffold"
)

// nextSteps has, for each language, the file with the kernels, and the commands that test and build PROGRAM.
var nextSteps = map[string]struct{ kernels, commands string }{
	"go": {"kernels.go", "go test ./...\n  go build -o PROGRAM ."},
	"c":  {"src/backend.c", "make"},
}

func (a *app) newBackendCommand() *cobra.Command {
	var checkout, language string
	command := &cobra.Command{
		Use:     "new-backend NAME",
		Short:   "Write a project in ./NAME, in Go or C, with one working kernel, a test and a README",
		Example: "  opsctl new-backend mine\n  opsctl new-backend mine --lang c\n  opsctl new-backend mine --opkit-dir ~/src/opkit",
		Args:    needsOne("a name for the backend"),
		RunE: func(command *cobra.Command, words []string) error {
			return a.newBackend(command.Context(), words[0], language, checkout)
		},
	}
	command.Flags().StringVar(&checkout, "opkit-dir", "", "build on the checkout of opkit in this `folder` (default: the opkit that opsctl came from)")
	_ = command.MarkFlagDirname("opkit-dir")
	command.Flags().StringVar(&language, "lang", "go", "the `language` of the kernels: go, or c, which also serves C++ and Rust")
	_ = command.RegisterFlagCompletionFunc("lang", cobra.FixedCompletions([]string{"go", "c"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (a *app) newBackend(ctx context.Context, name, language, checkout string) error {
	if err := scaffold.CheckName(name); err != nil {
		return usageError{err}
	}
	next, known := nextSteps[language]
	if !known {
		return usageError{fmt.Errorf("--lang is %.80q; want go, or c, which also serves C++ and Rust", language)}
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
	if err := scaffold.Write(dir, name, language, source); err != nil {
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
		program := scaffold.Program(name, runtime.GOOS)
		fmt.Fprintf(w, `Wrote the backend %[1]s. Its kernels are in %[1]s/%[2]s. Next:

  cd %[1]s
  %[3]s
  opsctl install ./%[4]s
`, name, next.kernels, strings.ReplaceAll(next.commands, "PROGRAM", program), program)
	})
}

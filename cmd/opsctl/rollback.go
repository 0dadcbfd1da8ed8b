package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/history"
	"github.com/opkit/opkit/internal/tool/scaffold"
)

// undoJSON says what rollback or uninstall has done to a backend's file.
type undoJSON struct {
	Name     string `json:"name"`
	Path     string `json:"path"`
	Restored string `json:"sha256,omitempty"`
	Removed  string `json:"previous_sha256,omitempty"`
}

func (a *app) rollbackCommand() *cobra.Command {
	return a.undoCommand(&cobra.Command{
		Use:   "rollback NAME",
		Short: "Restore the version of a backend from before its last install",
		Long: fmt.Sprintf("Rollback restores, in one step, the file that the last install of NAME replaced. Running hosts load it\n"+
			"without a trial. Each further rollback goes one install further back, up to %d.", history.Depth),
	}, a.rollback)
}

func (a *app) uninstallCommand() *cobra.Command {
	return a.undoCommand(&cobra.Command{
		Use:   "uninstall NAME",
		Short: "Remove an installed backend",
		Long:  "Uninstall removes a backend's file and its earlier versions. Running hosts finish its calls and unload it.",
	}, a.uninstall)
}

// undoCommand completes a command that acts on an installed backend.
func (a *app) undoCommand(command *cobra.Command, undo func(undoJSON) error) *cobra.Command {
	var folder string
	command.Args, command.ValidArgsFunction = needsOne("the backend's name"), a.completeBackends
	command.RunE = func(_ *cobra.Command, words []string) error {
		path, err := installedFile(words[0], cmp.Or(folder, discover.InstallFolder()))
		if err != nil {
			return err
		}
		sum, _ := history.Sum(path) // a file that cannot be read can still be replaced
		return undo(undoJSON{Name: words[0], Path: path, Removed: sum})
	}
	command.Flags().StringVar(&folder, "dir", "", "it is installed in this `folder` (default ~/.local/lib/opkit)")
	_ = command.MarkFlagDirname("dir")
	return command
}

func installedFile(name, folder string) (string, error) {
	if name == "" || strings.ContainsAny(name, `/\`) {
		return "", usagef("%q is not a backend's name; 'opsctl backends' lists them", name)
	} else if folder == "" {
		return "", errors.New("there is no home folder to look in; name a folder with --dir")
	}
	file := scaffold.Program(name, runtime.GOOS)
	path, err := filepath.Abs(filepath.Join(folder, file))
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		return path, err
	}
	for _, other := range discover.DefaultFolders() {
		if exists(filepath.Join(other, file)) {
			return "", fmt.Errorf("no backend %s is installed in %s; for the one that hosts find, add --dir %s", name, folder, other)
		}
	}
	return "", fmt.Errorf("no backend %s is installed in %s", name, folder)
}

func (a *app) rollback(result undoJSON) (err error) {
	if result.Restored, err = history.History(result.Path).Rollback(); errors.Is(err, history.ErrEmpty) {
		return fmt.Errorf("%s was not rolled back: %w; 'opsctl uninstall' removes it", result.Name, err)
	} else if err != nil {
		return fmt.Errorf("%s was not rolled back: %w", result.Name, err)
	}
	return a.print(result, func(w io.Writer) {
		fmt.Fprintf(w, "restored %s: sha256 %.12s, in place of %.12s\n", result.Path, result.Restored, result.Removed)
	})
}

func (a *app) uninstall(result undoJSON) error {
	if err := history.History(result.Path).Uninstall(); err != nil {
		return err
	}
	return a.print(result, func(w io.Writer) { fmt.Fprintf(w, "removed %s: sha256 %.12s\n", result.Path, result.Removed) })
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/history"
	"github.com/opkit/opkit/internal/tool/scaffold"
	"github.com/opkit/opkit/kerneltest"
)

type installJSON struct {
	Name   string             `json:"name"`
	Path   string             `json:"path,omitempty"`
	Report *kerneltest.Report `json:"report"`
	Calls  *kerneltest.Report `json:"calls,omitempty"` // the report on --calls
	Error  string             `json:"error,omitempty"`
}

func (a *app) installCommand() *cobra.Command {
	var folder string
	t := &tester{app: a, options: kerneltest.Options{Seed: 1, Timeout: kerneltest.DefaultTimeout}}
	command := &cobra.Command{
		Use:   "install FILE [NAME=TENSOR]...",
		Short: "Test a backend, and put it where hosts look",
		Long: `Install runs the conformance kit on FILE. If that passes, it copies the file to the install folder
as opkit-backend-NAME, replacing any earlier version in one step. Running hosts then load it.
The earlier version is kept for rollback.

` + callsHelp,
		Example: "  opsctl install ./opkit-backend-mine\n  opsctl install ./opkit-backend-mine --strict --calls calls.txt",
		Args: func(command *cobra.Command, words []string) error {
			if len(words) > 1 && t.calls.path != "" {
				return nil
			}
			return needsOne("the backend's program")(command, words)
		},
		ValidArgsFunction: completeFile,
		RunE: func(command *cobra.Command, words []string) error {
			if err := t.calls.open(command, words[1:]); err != nil {
				return err
			}
			return t.install(command.Context(), words[0], cmp.Or(folder, discover.InstallFolder()))
		},
	}
	command.Flags().StringVar(&folder, "dir", "", "install in this `folder` (default ~/.local/lib/opkit)")
	t.calls.addFlag(command, "test it on the calls of this `file` or model too")
	t.addStrictFlag(command)
	_ = command.MarkFlagDirname("dir")
	return command
}

func (t *tester) install(ctx context.Context, file, folder string) error {
	if folder == "" {
		return errors.New("there is no home folder to install in; name a folder with --dir")
	}
	before, err := os.Stat(file)
	if err != nil {
		return err
	}
	report, err := t.run(ctx, subject{path: file}, nil)
	result := installJSON{Name: report.Backend, Report: report}
	if err = errors.Join(err, t.insist(report)); err == nil && t.calls.path != "" {
		result.Calls, err = t.runCalls(ctx, subject{path: file})
	}
	if err == nil {
		result.Path, err = t.placeBackend(ctx, file, before, folder, report.Backend)
	}
	if err != nil {
		err = fmt.Errorf("%s was not installed: %w", file, err)
		if result.Error = err.Error(); len(report.Results) > 0 && t.json {
			return errors.Join(err, t.printJSON(result))
		}
		return err
	}
	if err := untested(report); err != nil {
		fmt.Fprintf(t.stderr, "warning: %v\nThey are installed unchecked; --strict would refuse them.\n", err)
	}
	t.warnUnlessServing(ctx, result.Path)
	return t.print(result, func(w io.Writer) { fmt.Fprintln(w, "installed", result.Path) })
}

// placeBackend copies the file that was tested into folder, and gives the copy its name once a
// host has been seen to load it from there.
func (a *app) placeBackend(ctx context.Context, file string, tested os.FileInfo, folder, name string) (path string, err error) {
	name = scaffold.Program(name, runtime.GOOS)
	if path, err = filepath.Abs(filepath.Join(folder, name)); err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	staged, err := os.CreateTemp(folder, ".install-*-"+name) // a name that hosts pass over
	if err != nil {
		return "", err
	}
	defer os.Remove(staged.Name())
	if err := errors.Join(copyUnchanged(staged, file, tested), staged.Chmod(0o755), staged.Sync(), staged.Close()); err != nil {
		return "", err
	}
	if err := a.withRuntime(ctx, func(rt *opkit.Runtime) error {
		_, err := rt.Load(ctx, staged.Name())
		return err
	}, opkit.WithBackendFolders(folder), opkit.WithTrial(0)); err != nil {
		if refused, ok := errors.AsType[*opkit.RefusedError](err); ok {
			refused.Path = "its copy in " + folder
		}
		return "", err
	}
	return path, history.History(path).Install(staged.Name())
}

func copyUnchanged(to io.Writer, file string, tested os.FileInfo) error {
	from, err := os.Open(file)
	if err != nil {
		return err
	}
	defer from.Close()
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	if now, err := from.Stat(); err != nil || !os.SameFile(now, tested) || now.Size() != tested.Size() || !now.ModTime().Equal(tested.ModTime()) {
		return errors.New("the file changed while it was being tested")
	}
	return nil
}

// warnUnlessServing says so if a host with this environment would not use the file.
func (a *app) warnUnlessServing(ctx context.Context, path string) {
	if folder := filepath.Dir(path); !slices.Contains(discover.DefaultFolders(), folder) {
		fmt.Fprintf(a.stderr, "note: hosts find it only if %s lists %s\n", discover.EnvPath, folder)
		return
	}
	_ = a.withRuntime(ctx, func(rt *opkit.Runtime) error { // the file is installed, whatever happens here
		for _, b := range rt.Backends() {
			if b.Path == path && b.State != opkit.StateReady {
				fmt.Fprintf(a.stderr, "note: it is %s: %s\n", b.State, b.Reason)
			}
		}
		return nil
	})
}

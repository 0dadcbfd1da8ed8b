//go:build unix

package scaffold_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// TestPages follows each page with a freshly built opsctl, in an empty home, with no network.
func TestPages(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds programs")
	}
	bin := t.TempDir()
	output(t, "go", "build", "-o", bin, "../../cmd/opsctl")
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "OPKIT_") })
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		env = append(env, name+"="+strings.TrimSpace(output(t, "go", "env", name)))
	}
	env = append(env, "GOPROXY=off", "GOWORK=off", "CHECKOUT="+checkout, "PATH="+bin+":"+os.Getenv("PATH"))
	for _, page := range []string{"../../docs/writing-a-backend.md", "testdata/commands.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			follow(t, page, env)
		})
	}
}

func output(t *testing.T, command ...string) string {
	t.Helper()
	text, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, text)
	}
	return string(text)
}

// step is a shell command, and the output that a page shows for it.
type step struct{ command, want string }

// stepsOf reads a page's console blocks, and the Go blocks that follow "Write `FILE`:".
func stepsOf(page string) (steps []step) {
	for _, block := range regexp.MustCompile("(?s)(?:Write `([^`]+)`:\n\n```go|```console)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		if file := block[1]; file != "" {
			steps = append(steps, step{command: fmt.Sprintf("cat >%s <<'END'\n%sEND", file, block[2])})
			continue
		}
		for line := range strings.Lines(block[2]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				steps = append(steps, step{command: command})
			} else {
				steps[len(steps)-1].want += line
			}
		}
	}
	return steps
}

// follow runs a page's steps in one shell. A command must fail just if the page shows an error of opsctl's.
func follow(t *testing.T, path string, env []string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	steps := stepsOf(string(page))
	var script strings.Builder
	for _, s := range steps {
		fmt.Fprintf(&script, "%s\necho \"<status $?>\"\n", s.command)
	}
	home := t.TempDir()
	config, _ := os.UserConfigDir() // where the go command may write after it has exited
	shell := exec.CommandContext(t.Context(), "sh", "-c", script.String())
	shell.Dir, shell.Env = home, append(slices.Clip(env), "HOME="+home, "XDG_CACHE_HOME="+home, "XDG_CONFIG_HOME="+config)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	text, err := shell.CombinedOutput()
	results := regexp.MustCompile(`(?s)(.*?)<status (\d+)>\n`).FindAllStringSubmatch(string(text), -1)
	if err != nil || len(steps) == 0 || len(results) != len(steps) {
		t.Fatalf("%d of %d steps ran: %v\n%s", len(results), len(steps), err, text)
	}
	for i, s := range steps {
		got, status := results[i][1], results[i][2]
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(s.want)), `\.\.\.`, ".*")
		if !regexp.MustCompile("(?s)"+pattern).MatchString(got) || (status != "0") != strings.Contains(s.want, "opsctl: ") {
			t.Errorf("$ %sgave status %s and\n%s\nbut the page shows\n%s", s.command, status, got, s.want)
		}
	}
}

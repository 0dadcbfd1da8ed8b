//go:build unix

package docs_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opkit/opkit/internal/kernel/cpu"
)

var vector = map[string]string{"amd64": "avx2", "arm64": "neon"}[runtime.GOARCH]

// needs has, for some pages, a command that fails if their tools are missing.
var needs = map[string]string{
	"docs/c-backends.md": "make --version && cc --version",
	"docs/ranks.md":      "openssl req -help 2>&1 | grep -q -e -CAkey",
	"python/README.md":   "python3 -c 'import grpc, grpc_health, ml_dtypes, numpy'",
}

// TestCommands follows each page with freshly built programs, in an empty home, with no network.
func TestCommands(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds programs")
	} else if must(cpu.Detect()).Check([]string{vector}) != nil {
		t.Skipf("this CPU lacks %s", vector)
	}
	bin, checkout := t.TempDir(), must(filepath.Abs(".."))
	// Without -trimpath, whatever GOFLAGS says, so that new-backend finds this checkout.
	output(t, "go", "build", "-trimpath=false", "-o", bin, "../cmd/opsctl", "../cmd/opkit-backend-generic", "../cmd/opkit-backend-"+vector)
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "OPKIT_") })
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		env = append(env, name+"="+strings.TrimSpace(output(t, "go", "env", name)))
	}
	config, _ := os.UserConfigDir() // where the go command may write after it has exited
	env = append(env, "GOWORK=off", "XDG_CONFIG_HOME="+config, "CHECKOUT="+checkout, "PYTHONPATH="+checkout+"/python",
		"PATH="+bin+":"+os.Getenv("PATH"), "OPKIT_CACHE_DIR="+t.TempDir())
	for name, page := range read(".md") {
		blocks := blocksOf(withFreePorts(strings.ReplaceAll(page, "avx2", vector)))
		if steps := stepsOf(blocks, true); len(steps) > 0 {
			t.Run(name+" in the checkout", func(t *testing.T) {
				if os.Getenv("OPKIT_SLOW_PAGES") == "" {
					t.Skip("set OPKIT_SLOW_PAGES=1")
				}
				follow(t, steps, checkout, env)
			})
		}
		if steps := stepsOf(blocks, false); len(steps) > 0 {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				home, probe := t.TempDir(), exec.Command("sh", "-c", needs[name])
				probe.Env = append(slices.Clip(env), "GOPROXY=off", "HOME="+home, "XDG_CACHE_HOME="+home)
				if probe.Run() != nil && os.Getenv("CI") != "true" {
					t.Skipf("it needs this to work, in an empty home: %s", needs[name])
				}
				must(0, os.Symlink(bin, filepath.Join(home, "bin")))
				follow(t, steps, home, probe.Env)
			})
		}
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

func withFreePorts(page string) string {
	for _, address := range regexp.MustCompile(`(localhost|127\.0\.0\.1):\d{4}\b`).FindAllString(page, -1) {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		page = strings.ReplaceAll(page, address, listener.Addr().String())
	}
	return page
}

// step is a shell command, and the output that a page shows for it.
type step struct{ command, want string }

func stepsOf(blocks []block, inCheckout bool) (steps []step) {
	for _, b := range blocks {
		switch {
		case b.inCheckout != inCheckout:
		case b.file != "":
			steps = append(steps, step{command: fmt.Sprintf("cat >%s <<'END'\n%sEND", b.file, b.text)})
		case b.language == "sh":
			steps = append(steps, step{command: "set -e\n" + b.text + "set +e"})
		case b.language == "console":
			for line := range strings.Lines(b.text) {
				if command, ok := strings.CutPrefix(line, "$ "); ok {
					steps = append(steps, step{command: command})
				} else {
					steps[len(steps)-1].want += line
				}
			}
		}
	}
	return steps
}

// follow runs steps in one shell. A command must fail just if the page shows an error of opsctl's.
func follow(t *testing.T, steps []step, dir string, env []string) {
	var script strings.Builder
	for _, s := range steps {
		fmt.Fprintf(&script, "%s\necho \"<status $?>\"\n", s.command)
	}
	log := must(os.Create(filepath.Join(t.TempDir(), "log"))) // a pipe would wait for what is left in the background
	defer log.Close()
	shell := exec.Command("sh", "-c", script.String())
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = dir, env, log, log
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(0, shell.Start())
	stop := func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	defer time.AfterFunc(5*time.Minute, stop).Stop()
	err := shell.Wait()
	stop()
	text := string(must(os.ReadFile(log.Name())))
	results := regexp.MustCompile(`(?s)(.*?)<status (\d+)>\n`).FindAllStringSubmatch(text, -1)
	if err != nil || len(results) != len(steps) {
		t.Fatalf("%d of %d steps ran: %v\n%s", len(results), len(steps), err, text)
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for i, s := range steps {
		got, status := results[i][1], results[i][2]
		pattern := strings.ReplaceAll(regexp.QuoteMeta(words(s.want)), `\.\.\.`, ".*")
		if !regexp.MustCompile(pattern).MatchString(words(got)) || (status != "0") != strings.Contains(s.want, "opsctl: ") {
			t.Errorf("$ %s\ngave status %s and\n%s\nbut the page shows\n%s", strings.TrimSpace(s.command), status, got, s.want)
		}
	}
}

//go:build unix

package launch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/opkit/opkit/internal/proto/handshake"
)

// The test binary is also the plugin, and the host that gets killed.
func TestMain(m *testing.M) {
	switch role := os.Getenv("ROLE"); {
	case os.Getenv(handshake.CookieKey) != "" || role == "by-hand":
		handshake.Serve(registerCommands)
	case role == "host":
		p, err := Start(context.Background(), Spec{Path: os.Getenv("PLUGIN"), Launcher: launcher(os.Getenv("PLUGIN"))})
		if err != nil {
			panic(err)
		}
		pid, _ := ask(p, "pid")
		fmt.Println(pid)
		time.Sleep(time.Hour)
	case role == "debugged":
		_ = handshake.ServeForDebugger(context.Background(), registerCommands, func(address string) { fmt.Println(address) })
	default:
		goleak.VerifyTestMain(m)
	}
}

func registerCommands(server *grpc.Server) {
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "test", Methods: []grpc.MethodDesc{{
		MethodName: "Do",
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			var command wrapperspb.StringValue
			err := decode(&command)
			return wrapperspb.String(obey(command.GetValue())), err
		},
	}}}, nil)
}

func obey(command string) string {
	switch command {
	case "pid":
		return strconv.Itoa(os.Getpid())
	case "env":
		return strings.Join(os.Environ(), "\n")
	case "file":
		text, _ := io.ReadAll(handshake.Inherited("note"))
		return fmt.Sprintf("%s %v", text, handshake.Inherited("absent") == nil)
	case "log":
		handshake.Logger().Debug("too quiet")
		handshake.Logger().Warn("hot\x1b[2J", "degrees", 90)
	case "babble":
		for _, w := range []io.Writer{os.Stdout, os.Stderr} {
			fmt.Fprintln(w, `{"@message":1}`+"\n"+`{"@message":"m","@level":[],"@timestamp":2}`)
			fmt.Fprintln(w, strings.Repeat("x", 1<<20)+strings.Repeat("\n\x1b[2J\xff", 5000))
		}
	case "exit":
		fmt.Fprint(os.Stderr, "last words")
		os.Exit(3)
	case "sigill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGILL)
		time.Sleep(time.Minute)
	}
	return command
}

func ask(p *Process, command string) (string, error) {
	var reply wrapperspb.StringValue
	err := p.Conn().Invoke(context.Background(), "/test/Do", wrapperspb.String(command), &reply)
	return reply.GetValue(), err
}

func mustAsk(t *testing.T, p *Process, command string) string {
	t.Helper()
	reply, err := ask(p, command)
	check(t, err)
	return reply
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// launcher returns the emulator, if any, that the test binary needs. Scripts need none.
func launcher(path string) []string {
	if path != os.Args[0] {
		return nil
	}
	return strings.Fields(os.Getenv("OPKIT_LAUNCHER"))
}

func start(t *testing.T, spec Spec) *Process {
	t.Helper()
	if spec.Path == "" {
		spec.Path = os.Args[0]
	}
	spec.Launcher, spec.Timeout = launcher(spec.Path), time.Minute
	spec.Env = append(spec.Env, "GORACE=atexit_sleep_ms=0")
	p, err := Start(t.Context(), spec)
	check(t, err)
	t.Cleanup(p.Stop)
	return p
}

// script writes a shell script, in which PLUGIN stands for the command that runs the plugin.
func script(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plugin")
	body = strings.ReplaceAll(body, "PLUGIN ", fmt.Sprintf("$OPKIT_LAUNCHER '%s' ", os.Args[0]))
	check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return path
}

// spawn runs the test binary in a role, and returns its first line of output.
func spawn(t *testing.T, env ...string) (*exec.Cmd, string) {
	t.Helper()
	argv := append(launcher(os.Args[0]), os.Args[0])
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = cmd.Stdout
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	return cmd, strings.TrimSpace(line)
}

// privateTemp gives the test a temporary folder that is short enough for sockets.
func privateTemp(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "t")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	t.Setenv("TMPDIR", dir)
	return dir
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func awaitExit(t *testing.T, p *Process) Exit {
	t.Helper()
	if !closedWithin(p.Exited(), 30*time.Second) {
		t.Fatal("the plugin is still running")
	}
	return p.Exit()
}

func awaitDeath(t *testing.T, pid int) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	t.Fatalf("process %d is still running", pid)
}

func TestStopLeavesNothing(t *testing.T) {
	temp := privateTemp(t)
	start(t, Spec{}).Stop() // opens the runtime's own descriptors
	before, _ := os.ReadDir("/dev/fd")
	p := start(t, Spec{})
	check(t, p.Ping(t.Context()))
	if large := strings.Repeat("x", 5<<20); mustAsk(t, p, large) != large {
		t.Error("a message above gRPC's default limit was changed")
	}
	p.Stop()
	if exit := awaitExit(t, p); exit.Status != "exit status 0" {
		t.Errorf("exit = %v", exit)
	}
	wantEmpty(t, temp)
	if after, _ := os.ReadDir("/dev/fd"); len(after) > len(before) {
		t.Errorf("descriptors grew from %d to %d", len(before), len(after))
	}
}

func TestPluginGetsItsFilesAndLittleElse(t *testing.T) {
	for _, name := range []string{"SECRET", "PLUGIN_CLIENT_CERT", "OPKIT_FD_ABSENT", "OPKIT_KEPT", "OPKIT_SET", "PYTHONPATH"} {
		t.Setenv(name, "3")
	}
	note, w, err := os.Pipe()
	check(t, err)
	defer note.Close()
	fmt.Fprint(w, "hello")
	check(t, w.Close())
	p := start(t, Spec{Origin: "/origin", Env: []string{"OPKIT_SET=ours"}, Files: map[string]*os.File{"note": note}})
	if got := mustAsk(t, p, "file"); got != "hello true" {
		t.Errorf("inherited files: %q", got)
	}
	env := strings.Split(mustAsk(t, p, "env"), "\n")
	for pair, want := range map[string]bool{
		"SECRET=3": false, "PLUGIN_CLIENT_CERT=3": false, "OPKIT_SET=3": false,
		"OPKIT_KEPT=3": true, "PYTHONPATH=3": true, "OPKIT_SET=ours": true, "OPKIT_BACKEND_DIR=/origin": true,
	} {
		if slices.Contains(env, pair) != want {
			t.Errorf("%s in the environment: %v", pair, !want)
		}
	}
}

func TestLogsArriveAtTheHostsLevel(t *testing.T) {
	var logged strings.Builder
	p := start(t, Spec{Logger: hclog.New(&hclog.LoggerOptions{Level: hclog.Info, Output: &logged})})
	mustAsk(t, p, "log")
	p.Stop()
	if got := logged.String(); !strings.Contains(got, `[WARN]  hot\x1b[2J: degrees=90`) || strings.Contains(p.Exit().Stderr, "quiet") {
		t.Errorf("logged %q, printed %q", got, p.Exit().Stderr)
	}
}

func TestOutputCannotHurtTheHost(t *testing.T) {
	p := start(t, Spec{Path: script(t, "echo a stray line; exec PLUGIN "), Logger: hclog.New(&hclog.LoggerOptions{Output: io.Discard})})
	mustAsk(t, p, "babble")
	p.Kill()
	if tail := awaitExit(t, p).Stderr; len(tail) > 10<<10 || !strings.HasSuffix(tail, `\x1b[2J\xff`) {
		t.Errorf("the tail is not bounded, printable and current: %.300q", tail)
	}
}

func TestExitTellsWhy(t *testing.T) {
	for command, want := range map[string]Exit{"exit": {"exit status 3", "last words"}, "sigill": {"exit status 2", "SIGILL"}} {
		p := start(t, Spec{})
		if _, err := ask(p, command); err == nil {
			t.Fatal("a dead plugin answered")
		}
		if got := awaitExit(t, p); got.Status != want.Status || !strings.Contains(got.Stderr, want.Stderr) {
			t.Errorf("%s: %v", command, got)
		}
	}
}

func TestStopEndsAFrozenPlugin(t *testing.T) {
	t.Parallel()
	p := start(t, Spec{})
	check(t, syscall.Kill(p.Pid(), syscall.SIGSTOP))
	for answered := true; answered; { // the signal takes a moment
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		answered = p.Ping(ctx) == nil
		cancel()
	}
	p.Stop()
	if got := p.Exit().Status; got != "signal: killed" {
		t.Errorf("status = %q", got)
	}
}

func TestDescendantsNeitherHideNorOutliveADeath(t *testing.T) {
	p := start(t, Spec{Path: script(t, "sleep 600 & echo $! >&2; exec PLUGIN ")})
	check(t, syscall.Kill(p.Pid(), syscall.SIGKILL))
	sleeper, err := strconv.Atoi(awaitExit(t, p).Stderr)
	check(t, err)
	awaitDeath(t, sleeper)
}

func TestPluginOutlivesTheThreadThatAskedForIt(t *testing.T) {
	started := make(chan *Process)
	go func() {
		defer close(started)
		runtime.LockOSThread() // the thread ends with the goroutine
		started <- start(t, Spec{})
	}()
	if p := <-started; p == nil || closedWithin(p.Exited(), 100*time.Millisecond) {
		t.Error("the plugin died")
	}
}

func TestPluginsDieWithTheHost(t *testing.T) {
	temp := privateTemp(t)
	for name, path := range map[string]string{"frozen": os.Args[0], "behind a wrapper": script(t, "PLUGIN ; true")} {
		t.Run(name, func(t *testing.T) {
			host, line := spawn(t, "ROLE=host", "PLUGIN="+path)
			pid, err := strconv.Atoi(line)
			check(t, err)
			if name == "frozen" {
				check(t, syscall.Kill(pid, syscall.SIGSTOP))
			}
			check(t, host.Process.Kill())
			awaitDeath(t, pid)
			if runtime.GOOS != "linux" {
				Sweep()
			}
			if left, _ := filepath.Glob(filepath.Join(temp, "opkit*")); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestDescendantsDieWithAKilledHost(t *testing.T) {
	pids := filepath.Join(t.TempDir(), "pids")
	host, _ := spawn(t, "ROLE=host", "PLUGIN="+script(t, fmt.Sprintf(
		"trap '' HUP TERM IO; sleep 600 & echo $! >%[1]s; (sleep 600 & echo $! >>%[1]s); exec PLUGIN ", pids)))
	list, err := os.ReadFile(pids)
	check(t, errors.Join(err, host.Process.Kill()))
	var child, orphan int
	_, err = fmt.Sscan(string(list), &child, &orphan)
	check(t, err)
	awaitDeath(t, child)
	awaitDeath(t, orphan)
}

func TestAFloodOfLinesIsDroppedAndCounted(t *testing.T) {
	const printed = 20_000
	var logged strings.Builder
	p := start(t, Spec{
		Path:   script(t, fmt.Sprintf("yes chatter | head -n %d >&2; exec PLUGIN ", printed)),
		Logger: hclog.New(&hclog.LoggerOptions{Level: hclog.Info, Output: &logged}),
	})
	mustAsk(t, p, "log")
	p.Stop()
	passed, dropped := strings.Count(logged.String(), "chatter"), 0
	for _, count := range regexp.MustCompile(`dropped=(\d+)`).FindAllStringSubmatch(logged.String(), -1) {
		n, _ := strconv.Atoi(count[1])
		dropped += n
	}
	if passed+dropped != printed || passed < linesPerPeriod || passed > printed/4 || !strings.Contains(logged.String(), "degrees=90") {
		t.Errorf("%d lines were logged and %d dropped, ending in %q", passed, dropped, logged.String()[max(0, logged.Len()-300):])
	}
}

func TestBadProgramsAreRefused(t *testing.T) {
	for _, c := range []struct {
		body, want string
		is         error
	}{
		{"echo usage: tool FILE >&2; exit 2", "exit status 2; its last output:\nusage: tool FILE", ErrNotPlugin},
		{"yes", "no handshake", ErrNotPlugin},
		{"sleep 600 # silent", "no answer within", ErrNotPlugin},
		{`echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/absent|grpc"; sleep 600`, "no such file", ErrNotPlugin},
		{"echo '1|7|unix|/s|grpc'; sleep 600", "version 7", ErrProtocol},
		{"echo '1|1|unix|/s|netrpc'; sleep 600", "netrpc", ErrProtocol},
		{"echo '1|1|udp|s|grpc'; sleep 600", "loopback", ErrProtocol},
		{"echo '1|1|unix|/s|grpc|" + strings.Repeat("A", 80) + "'; sleep 600", "certificate", ErrProtocol},
	} {
		spec := Spec{Path: script(t, c.body)}
		if strings.HasSuffix(c.body, "silent") {
			spec.Timeout = 50 * time.Millisecond
		}
		temp := privateTemp(t)
		if _, err := Start(t.Context(), spec); !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.body, err, c.want)
		}
		wantEmpty(t, temp)
	}
}

func TestStartCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(20*time.Millisecond, cancel)
	if _, err := Start(ctx, Spec{Path: script(t, "sleep 600")}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestStartWaitsForAFileThatIsStillOpen(t *testing.T) {
	path := script(t, "exec PLUGIN ")
	writer, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	time.AfterFunc(20*time.Millisecond, func() { closeAll(writer) })
	start(t, Spec{Path: path})
}

func TestLongTempFolder(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	check(t, os.Mkdir(long, 0o700))
	t.Setenv("TMPDIR", long)
	start(t, Spec{})
}

func TestSocketFolders(t *testing.T) {
	temp := privateTemp(t)
	stale := filepath.Join(temp, socketFolderPrefix+"1")
	check(t, os.Mkdir(stale, 0o700))
	live, err := newSocketFolder()
	check(t, err)
	defer live.remove()
	Sweep()
	if _, err := os.Stat(stale); err == nil {
		t.Error("a stale folder was kept")
	}
	if info, err := os.Stat(live.Path); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("a folder in use must be kept, and private: %v, %v", info, err)
	}

	address := filepath.Join(live.Path, "s")
	listener, err := net.Listen("unix", address)
	check(t, err)
	defer listener.Close()
	live.unlink(address)
	conn, err := net.Dial("unix", live.resolve(address))
	check(t, err)
	check(t, conn.Close())
}

func TestAttach(t *testing.T) {
	privateTemp(t)
	debugged, address := spawn(t, "ROLE=debugged")
	first, err := Attach(t.Context(), address)
	check(t, err)
	first.Stop()
	second, err := Attach(t.Context(), address)
	check(t, err)
	defer second.Stop()
	mustAsk(t, second, "pid")
	check(t, debugged.Process.Kill())
	awaitExit(t, second)
	if _, err := Attach(t.Context(), address); err == nil {
		t.Error("attached to a dead plugin")
	}
}

func TestRunByHand(t *testing.T) {
	if _, line := spawn(t, "ROLE=by-hand"); !strings.Contains(line, "is a backend for opkit") {
		t.Errorf("it says %q", line)
	}
}

// Package testplugin gives tests real plugin programs. Linking is slow, so there is one misbehaving program, and a
// note at the end of each copy says how that copy behaves. It needs a Unix system.
package testplugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/opkit/opkit/internal/plugin/discover"
)

// Behaviour describes a backend with a float32 add kernel.
type Behaviour struct {
	Name, Version string
	Priority      int // kernelapi.PriorityCustom if 0
	Features      []string
	// Op names an op of the backend's own, which adds Offset to each element of the float32 tensor x.
	Op     string
	Offset float32
	Flat   bool // its output has rank 1

	Rounds bool // it also has a matmul of bfloat16 precision

	// Batches, unless empty, makes it a Compiler of these ops instead, which declines batches of fewer than Least steps.
	Batches []string
	Least   int

	Blind       bool // it also has a matmul, which is wrong if y alone is a constant and has BlindWidth columns
	Idle        bool // it also has kernels that no case reaches
	NeverStarts bool // its Start does not return

	Wrong      bool // add subtracts
	Unlucky    bool // add is off by one where x is Bad, which no quick check meets
	Fragile    bool // add crashes there instead
	Scribbles  bool // add overwrites y there instead
	AlwaysDies bool // every call crashes while a file named Die is in its folder
	ShortLived bool // the process exits as soon as a file named Die is in its folder
	Counted    bool // every call adds a byte to the file Calls in its folder
	Noisy      bool // every call prints what has crashed and blocked other hosts
}

// A call misbehaves if the first element of x is one of these.
const (
	Crash  float32 = 1e9 + 64*iota // exits with status 3, having printed LastWords
	Freeze                         // stops the process
	Hold                           // writes the file Entered in the backend's folder, and goes on once Release is there
)

// Bad is the element of x that the Unlucky, Fragile and Scribbles behaviours wait for.
const Bad float32 = 131313

// What a misbehaving call prints, and the files that it uses.
const (
	LastWords = "the kernel met a poisonous value"
	Entered   = "entered"
	Release   = "release"
	Die       = "die"
	// While the file Stall is there, a new process and InferMeta write Entered and wait.
	Stall = "stall"
	Calls = "calls"
	// While the file Starve is there, a new process adds a byte to it, and dies as Go does when it gets no thread.
	Starve = "starve"
)

const (
	module   = "github.com/opkit/opkit/"
	noteSize = 1024
)

// programs builds each program once, for the test's own architecture.
var programs = map[string]func() ([]byte, error){
	"":        builder("internal/check/testplugin/plugin"),
	"generic": builder("cmd/opkit-backend-generic"),
	"avx2":    builder("cmd/opkit-backend-avx2"),
	"avx512":  builder("cmd/opkit-backend-avx512"),
	"neon":    builder("cmd/opkit-backend-neon"),
}

// builder uses go run, which unlike go build keeps what it has linked in the build cache.
func builder(pkg string) func() ([]byte, error) {
	return sync.OnceValues(func() ([]byte, error) {
		var complaints bytes.Buffer
		cmd := exec.Command("go", "run", "-exec", "cat", module+pkg)
		cmd.Env, cmd.Stderr = append(os.Environ(), "GOARCH="+runtime.GOARCH), &complaints
		program, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("building %s: %w\n%s", pkg, err, &complaints)
		}
		return program, nil
	})
}

func build(t testing.TB, name string) []byte {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("test plugins need a Unix system")
	}
	program, err := programs[name]()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// Program returns the content of a plugin that behaves as b says.
func Program(t testing.TB, b Behaviour) []byte {
	t.Helper()
	note, err := json.Marshal(b)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(build(t, ""), note, bytes.Repeat([]byte{' '}, noteSize-len(note)))
}

// Install puts a plugin that behaves as b says in dir, in one step, and returns its path.
func Install(t testing.TB, dir string, b Behaviour) string {
	t.Helper()
	return Put(t, dir, b.Name, Program(t, b))
}

// InstallBundled is Install for the real backend "generic", "avx2", "avx512" or "neon".
func InstallBundled(t testing.TB, dir, name string) string {
	t.Helper()
	return Put(t, dir, name, build(t, name))
}

// Put is Install for any content.
func Put(t testing.TB, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, discover.Prefix+name)
	// A child that another test forked meanwhile would hold the file open, and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	err := os.WriteFile(path+".tmp", content, 0o755)
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".tmp", path); err != nil {
		t.Fatal(err)
	}
	return path
}

// CompileC builds C source into the file at path. The test is skipped where that cannot be done.
func CompileC(t testing.TB, path, source string, flags ...string) {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil || runtime.GOOS != "linux" || os.Getenv("OPKIT_LAUNCHER") != "" {
		t.Skip("it needs a C compiler for this machine, and Linux")
	}
	cc := exec.Command("cc", append([]string{"-o", path, "-x", "c", "-", "-x", "none"}, flags...)...)
	cc.Stdin = strings.NewReader(source)
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// ReadBehaviour reads the note of the running plugin.
func ReadBehaviour() (b Behaviour, err error) {
	self, err := os.Open(os.Args[0])
	if err != nil {
		return b, err
	}
	defer self.Close()
	if _, err := self.Seek(-noteSize, io.SeekEnd); err != nil {
		return b, err
	}
	err = json.NewDecoder(self).Decode(&b)
	return b, err
}

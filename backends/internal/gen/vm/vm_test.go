package vm

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/backends/internal/gen/gentest"
)

// driver prints a checksum of each kernel's results on awkward and random inputs.
const driver = `package main

import ("encoding/binary"; "fmt"; "hash/crc32"; "math"; "math/rand/v2")

func check(name string, kernel func(out, in []byte)) {
	r, sum := rand.New(rand.NewPCG(1, 2)), crc32.NewIEEE()
	special := []float64{0, math.Copysign(0, -1), 0.5, -1.5, 2.5, 1 << 31, -3e9, 65520, 1e-7, 1e-40, 1e-310, math.Inf(1), math.Inf(-1), math.NaN()}
	for i := range rounds {
		var in []byte
		for len(in) < 2*size {
			x := r.NormFloat64() * 10
			if r.IntN(2) == 0 { x = special[r.IntN(len(special))] }
			in, _ = binary.Append(in, binary.LittleEndian, []any{r.Uint64(), x, float32(x)}[i%3])
		}
		out := make([]byte, size)
		kernel(out, in)
		sum.Write(out)
	}
	fmt.Println(name, sum.Sum32())
}
`

// withoutPayloads replaces every NaN with one pattern.
func withoutPayloads(v Vec) Vec {
	if v.Type == F16 {
		v = v.Widen()
	}
	if !v.Type.IsFloat() {
		return v
	}
	return v.Or(v.IsNaN())
}

// program writes a module of the files, the driver and more source, and returns a function that gives the lines of its output.
func program(t *testing.T, files map[string][]byte, source string) func(arch, launcher string) []string {
	t.Helper()
	dir := t.TempDir()
	files["go.mod"], files["main.go"] = []byte("module ops\ngo 1.26\n"), []byte(driver+source)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return func(arch, launcher string) []string {
		cmd := exec.Command("go", "run", "-exec", launcher, ".")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOARCH="+arch)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", arch, err, out)
		}
		return strings.Split(string(out), "\n")
	}
}

func TestTargetsAgree(t *testing.T) {
	family, calls, cases := NewFile("ops"), "", opCases
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		for _, lanes := range cases[name].types {
			calls += fmt.Sprintf("check(%q, %[1]s)\n", name+string(lanes))
			family.Func(name+string(lanes)+"(out, in []byte)", "is a test.", func(k *Kernel) {
				in := k.Arg("in")
				v := cases[name].run(k.Load(lanes, in.At(0)), k.Load(lanes, in.At(FixedBytes)), in)
				withoutPayloads(v).Store(k.Arg("out").At(0))
			})
		}
	}
	files, err := family.Generate("main")
	if err != nil {
		t.Fatal(err)
	}
	gentest.CheckWords(t, files["ops_arm64.s"])

	run := program(t, files, "const rounds, size = 3000, 32\nfunc main() {\n"+calls+"}\n")
	launcher := map[string]string{"amd64": "qemu-x86_64 -cpu max", "arm64": "qemu-aarch64 -cpu cortex-a53"}
	launcher[runtime.GOARCH] = ""
	for _, l := range launcher {
		if tool, _, _ := strings.Cut(l, " "); tool != "" {
			gentest.Tool(t, tool)
		}
	}
	avx2, neon := run("amd64", launcher["amd64"]), run("arm64", launcher["arm64"])
	if want := strings.Count(calls, "\n") + 1; len(avx2) != want || len(neon) != want {
		t.Fatalf("got %d and %d lines, want %d", len(avx2), len(neon), want)
	}
	for i := range avx2 {
		if avx2[i] != neon[i] {
			t.Errorf("AVX2 gives %s, and NEON %s", avx2[i], neon[i])
		}
	}
}

func TestTooManyValuesIsAnError(t *testing.T) {
	family := NewFile("crowded")
	family.Func("Crowded(p *byte)", "keeps 17 vectors live.", func(k *Kernel) {
		p, live := k.Arg("p"), make([]Vec, 17)
		for i := range live {
			live[i] = k.Load(U8, p.At(i))
		}
		for i, v := range live {
			v.Store(p.At(i))
		}
	})
	if _, err := family.Generate("p"); err == nil || !strings.Contains(err.Error(), "live at once") {
		t.Errorf("got error %v", err)
	}
}

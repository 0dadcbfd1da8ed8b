package vm

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/opkit/opkit/backends/internal/gen/gentest"
)

const dotDriver = `
const rounds, size = 0, 0

type ISA int

const AVX512 = 1

func main() {
	r, wrong := rand.New(rand.NewPCG(1, 2)), 0
	for round := range 200 {
		a, b, sums, want := make([]byte, 64), make([]int8, 64), make([]int32, 16), make([]int32, 16)
		for i := range a {
			a[i], b[i] = byte(r.Uint32()), int8(r.Uint32())
			if round < 4 { a[i], b[i] = []byte{255, 128}[round/2], []int8{127, -128}[round%2] } // where a shortcut would saturate
			sums[i/4] = math.MaxInt32 - int32(round)*1000
		}
		copy(want, sums)
		signed := isa.Dot(sums, a, b)
		for i := range a {
			x := int32(a[i])
			if signed { x = int32(int8(a[i])) }
			want[i/4] += x * int32(b[i])
		}
		if fmt.Sprint(sums) != fmt.Sprint(want) { wrong++ }
	}
	fmt.Println(wrong, "wrong")
}
`

func TestAddDot(t *testing.T) {
	family := NewFile("dot")
	family.Func("Dot(sums []int32, a []byte, b []int8) (signed bool)", "is a test.", func(k *Kernel) {
		sums, a, b := k.Arg("sums"), k.Arg("a"), k.Arg("b")
		for at := 0; at < 64; at += k.VecBytes {
			k.Load(I32, sums.At(at)).AddDot(k.Load(k.DotType(), a.At(at)), k.Load(I8, b.At(at))).Store(sums.At(at))
		}
		k.SetResult("signed", k.Int(map[Type]int{I8: 1}[k.DotType()]))
	}).NeedsDot()
	files, err := family.Generate("main")
	if err != nil {
		t.Fatal(err)
	}
	gentest.CheckWords(t, files["dot_arm64.s"])
	gentest.CheckBytes(t, files["dot_amd64.s"])
	check := func(t *testing.T, arch, launcher string, isa int) {
		run := program(t, files, fmt.Sprintf("const isa, onAMD64 = ISA(%d), %t\n%s", isa, arch == "amd64", dotDriver))
		if got := run(arch, launcher); got[0] != "0 wrong" {
			t.Errorf("got %q", got)
		}
	}
	t.Run("NEON", func(t *testing.T) { check(t, "arm64", gentest.Tool(t, "qemu-aarch64")+" -cpu max", 0) })
	t.Run("AVX2", func(t *testing.T) { check(t, "amd64", avx512Launcher(t, "avx_vnni"), 0) })
	t.Run("AVX512", func(t *testing.T) { check(t, "amd64", avx512Launcher(t, "avx512_vnni"), 1) })
}

// avx512Launcher returns what runs a program that needs a feature, by Linux's name for it: nothing, if this CPU has it.
func avx512Launcher(t *testing.T, feature string) string {
	t.Helper()
	launcher := os.Getenv("OPKIT_AVX512_LAUNCHER")
	if flags, _ := os.ReadFile("/proc/cpuinfo"); launcher == "" && !strings.Contains(string(flags), feature) {
		t.Skipf("this CPU has no %s, and OPKIT_AVX512_LAUNCHER names no emulator", feature)
	}
	return launcher
}

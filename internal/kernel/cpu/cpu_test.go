package cpu

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestHidingAFeatureHidesThoseThatNeedIt(t *testing.T) {
	const offered = "amxint8 amxtile avx avx2 avx512bf16 avx512bw avx512f avx512vnni avxvnni dotprod f16c fma neon"
	for hidden, want := range map[string]string{
		"amxtile":  "amxint8 amxtile",
		"avx512bw": "avx512bf16 avx512bw",
		"avx512":   "amxint8 amxtile avx512bf16 avx512bw avx512f avx512vnni",
		"fma":      "amxint8 amxtile avx512bf16 avx512bw avx512f avx512vnni fma",
		"avx2":     "amxint8 amxtile avx2 avx512bf16 avx512bw avx512f avx512vnni avxvnni",
		"neon":     "dotprod neon",
	} {
		f, err := New(strings.Fields(offered), []string{hidden})
		if err != nil {
			t.Fatal(err)
		}
		gone := slices.DeleteFunc(strings.Fields(offered), func(name string) bool { return slices.Contains(f.List(), name) })
		if got := strings.Join(gone, " "); got != want {
			t.Errorf("hiding %s hides %q; want %q", hidden, got, want)
		}
	}
}

func TestAMXDoesNotImplyFP8(t *testing.T) {
	listed, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		t.Skip(err)
	}
	f, err := Detect()
	if err != nil {
		t.Fatal(err)
	}
	if f.Check([]string{"amxtile"}) != nil {
		t.Skip("this CPU has no AMX")
	}
	if f.Check([]string{"amxfp8"}) == nil && !strings.Contains(string(listed), "amx_fp8") {
		t.Error("amxfp8 is offered, but Linux does not list it")
	}
}

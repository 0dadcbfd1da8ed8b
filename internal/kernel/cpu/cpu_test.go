package cpu

import (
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

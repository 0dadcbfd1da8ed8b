package cpu

import "slices"

// bundled lists the vector backends, best first. A host may link none of them, and so cannot ask.
var bundled = []struct {
	name     string
	features []string
}{
	{"avx512", []string{"avx512f", "avx512bw", "avx512dq", "avx512vl"}},
	{"avx2", []string{"avx2", "fma", "f16c"}},
	{"neon", []string{"neon"}},
}

// BestBackend names the best bundled vector backend for a CPU with these features, or returns "" if it can run none.
func BestBackend(features []string) string {
	for _, b := range bundled {
		if !slices.ContainsFunc(b.features, func(name string) bool { return !slices.Contains(features, name) }) {
			return b.name
		}
	}
	return ""
}

// Package cpu says which instruction sets the CPU and the OS offer.
package cpu

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// DisableVariable names the environment variable that hides features.
const DisableVariable = "OPKIT_DISABLE_FEATURES"

// Features is a set of features, by lower-case name.
type Features struct {
	offered map[string]bool // false for those that are hidden
}

// aliases maps cpuid's names to the usual ones.
var aliases = map[string]string{"asimd": "neon", "fma3": "fma", "asimddp": "dotprod", "avx512": "avx512f"}

// prerequisites gives, by prefix, the features without which another is no use:
// cpuid reports FMA and F16C even where the OS has not enabled AVX.
var prerequisites = [][2]string{
	{"amx", "amxtile"}, {"amxtile", "avx512f"}, {"avx10", "avx512f"},
	{"avx512", "avx512f"}, {"avx512vbmi", "avx512bw"}, {"avx512bf16", "avx512bw"}, {"avx512fp16", "avx512bw"},
	{"avx512f", "avx2"}, {"avx512f", "fma"}, {"avx512f", "f16c"},
	{"avxvnni", "avx2"}, {"avxifma", "avx2"}, {"avxneconvert", "avx2"}, {"avx2", "avx"}, {"fma", "avx"}, {"f16c", "avx"},
	{"asimd", "neon"}, {"dotprod", "neon"}, {"fphp", "neon"}, {"sve", "neon"},
}

// Detect returns the features of this machine, less those that the environment hides.
func Detect() (Features, error) {
	// cpuid takes AMX-FP8 from the bit for protection keys, and so reports it on CPUs that lack it.
	names := slices.DeleteFunc(cpuid.CPU.FeatureSet(), func(name string) bool { return name == cpuid.AMXFP8.String() })
	if runtime.GOARCH == "arm64" {
		names = append(names, "neon") // every arm64 has it, but cpuid sees nothing on Windows
	}
	return New(names, strings.FieldsFunc(os.Getenv(DisableVariable), func(r rune) bool { return r == ',' || r == ' ' }))
}

// Brand is the CPU's name, if it tells.
func Brand() string { return strings.TrimSpace(cpuid.CPU.BrandName) }

// New returns the set of offered features, less the hidden ones and those that need them.
func New(offered, hidden []string) (Features, error) {
	f := Features{offered: map[string]bool{}}
	for _, name := range offered {
		f.offered[canonical(name)] = true
	}
	for _, name := range hidden {
		if !known(canonical(name)) {
			return f, fmt.Errorf("%s: %q is not a CPU feature; want names such as avx2, fma or neon", DisableVariable, name)
		}
		if f.offered[canonical(name)] {
			f.offered[canonical(name)] = false
		}
	}
	return f, nil
}

// List returns the usable features, sorted.
func (f Features) List() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.offered)), func(name string) bool { return f.check(name) != nil })
}

// Check says why a backend that needs the given features cannot run here.
func (f Features) Check(needed []string) error {
	for _, name := range needed {
		if err := f.check(canonical(name)); err != nil {
			return err
		}
	}
	return nil
}

func (f Features) check(name string) error {
	switch usable, present := f.offered[name]; {
	case !known(name):
		return fmt.Errorf("it needs %q, which is not a CPU feature that this host knows", name)
	case !present:
		return fmt.Errorf("it needs the CPU feature %s, which this CPU or OS does not offer", name)
	case !usable:
		return fmt.Errorf("it needs the CPU feature %s, which %s hides", name, DisableVariable)
	}
	for _, p := range prerequisites {
		if name == p[1] || !strings.HasPrefix(name, p[0]) {
			continue
		}
		if err := f.check(p[1]); err != nil {
			return err
		}
	}
	return nil
}

func canonical(name string) string {
	name = strings.ToLower(name)
	if alias, ok := aliases[name]; ok {
		return alias
	}
	return name
}

func known(name string) bool {
	return slices.Contains(slices.Collect(maps.Values(aliases)), name) || cpuid.ParseFeature(name) > 0
}

package backendtest

import (
	"runtime/debug"
	"slices"
	"testing"
)

// WarmAllocations counts those of one call of run, once its pools are filled.
func WarmAllocations(t *testing.T, run func()) float64 {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
	return testing.AllocsPerRun(100, run)
}

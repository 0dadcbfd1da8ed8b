package simd

import (
	"slices"
	"testing"

	"github.com/opkit/opkit/internal/kernel/cpu"
)

func need(t *testing.T, isa ISA) {
	t.Helper()
	features, err := cpu.Detect()
	if err != nil {
		t.Fatal(err)
	}
	if err := features.Check(isa.Features()); err != nil {
		t.Skipf("%v cannot run: %v", isa, err)
	}
}

func TestAVX512GivesTheBitsOfAVX2(t *testing.T) {
	need(t, AVX512)
	if wrong := AVX512.Verify(); len(wrong) > 0 || len(forms) == 0 {
		t.Errorf("of %d micro-kernels, these differ: %v", len(forms), wrong)
	}
}

// A trial that goes beyond its arguments would withdraw a sound kernel, or worse.
func TestTrialsStayWithinTheirArguments(t *testing.T) {
	isa := NEON
	if onAMD64 {
		isa = AVX2
	}
	need(t, isa)
	trial := newTrial()
	for _, f := range forms {
		if trial.digest(f, isa) != trial.digest(f, isa) { //nolint:staticcheck // each makes the calls again
			t.Errorf("the trials of %s give other bits each time", f.name)
		}
		for i, arg := range trial.args {
			if slices.ContainsFunc(arg[len(arg)-lineBytes:], func(b byte) bool { return b != 0 }) {
				t.Errorf("the trials of %s write beyond their slice or pointer number %d", f.name, i)
			}
		}
	}
}

func TestAWrongFormIsWithdrawn(t *testing.T) {
	all := []*form{
		{name: "sound", try: func(_ ISA, t *trial) { filled[float32](t, 9)[3]++ }},
		{name: "element", try: func(isa ISA, t *trial) { filled[int16](t, 9)[8] = int16(isa) }},
		{name: "stray", try: func(isa ISA, t *trial) { t.take(64)[64] = byte(isa) }},
		{name: "result", try: func(isa ISA, t *trial) { t.results(int(isa)) }},
	}
	if got, want := withdrawWrong(all), []string{"element", "stray", "result"}; !slices.Equal(got, want) {
		t.Errorf("withdrew %v, want %v", got, want)
	}
	if !AVX512.runs(all[0]) || AVX512.runs(all[1]) || AVX2.runs(all[0]) {
		t.Error("only a sound form should run, and only on AVX-512")
	}
}

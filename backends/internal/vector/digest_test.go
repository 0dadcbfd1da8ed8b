package vector

import (
	"hash/crc32"
	"math"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
	"github.com/opkit/opkit/kernelapi"
)

// A bounded op has no reference for its bits, so both architectures are held to
// one digest of them. A change to the arithmetic must change the digest.
func TestBoundedOpsGiveTheSameBitsEverywhere(t *testing.T) {
	t.Parallel()
	function := []string{"x=[33007]~-110..110", "x=[4103]~-6..6", "x=[1023]~special", "x=[1023]~-0.001..0.001"}
	softmax := []string{
		"x=[67,383]~-60..60", "x=[99,7]", "x=[99,47]~special", "x=[99,47]~nonfinite", "x=[99,47]~ties",
		"x=[3,47,15] axis=1", "x=[2,259,15] axis=1", "x=[40,19]~special axis=0", "x=[65541]",
	}
	sum := []string{"x=[67,1031] axis=0", "x=[67,1031] axis=1", "x=[67,1031]"}
	for _, c := range []struct {
		op, attrs string
		lines     []string
		want      uint32
	}{
		{"exp", "", function, 0x93f963ca},
		{"log", "", function, 0xa80d978a},
		{"erf", "", function, 0xaa84b0fe},
		{"tanh", "", function, 0xec3958ba},
		{"rsqrt", "", function, 0x13ecc661},
		{"sigmoid", "", function, 0x857caeda},
		{"silu", "", function, 0x5b8bc1c0},
		{"gelu", "", function, 0x5c462d25},
		{"gelu", " approximate=true", function, 0xae25894e},
		{"softmax", "", softmax, 0x7d66fa9e},
		{"log_softmax", "", softmax, 0x536d477e},
		{"sum", "", sum, 0xe2c2b2ef},
		{"mean", "", sum, 0x3deb4c3f},
		{"layer_norm", " scale=[47] bias=[47]", []string{"x=[999,47]", "x=[99,47]~10..14", "x=[99,47]~special"}, 0xa9fe053f},
		{"rms_norm", " scale=[47]", []string{"x=[999,47]", "x=[99,47]~1e20..1e30", "x=[99,47]~special"}, 0x7513deab},
	} {
		for _, threads := range []int{1, 5} {
			if got := digest(t, c.op, c.attrs, c.lines, threads); got != c.want {
				t.Errorf("%s%s on %d threads: got digest %#08x, want %#08x", c.op, c.attrs, threads, got, c.want)
			}
		}
	}
}

// digest sums up the outputs of some calls, with every NaN alike.
func digest(t *testing.T, op, attrs string, lines []string, threads int) (sum uint32) {
	t.Helper()
	backend := testBackend(t)
	for _, line := range lines {
		p := backendtest.Prepare(t, backend, op, attr.Float32, line+attrs)
		p.Env = backendtest.Threads(threads)
		sum = addToDigest(t, sum, p)
	}
	return sum
}

func addToDigest(t *testing.T, sum uint32, p backendtest.Prepared) uint32 {
	t.Helper()
	if err := p.Run(); err != nil {
		t.Fatal(err)
	}
	out := kernelapi.Values[float32](p.Out[0])
	for i, v := range out {
		if math.IsNaN(float64(v)) {
			out[i] = math.Float32frombits(0x7FC00000)
		}
	}
	return crc32.Update(sum, crc32.IEEETable, p.Out[0].Data)
}

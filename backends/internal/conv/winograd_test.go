package conv

import (
	"math"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/backendtest"
)

// The bound grows with the terms, so it is tightest for the fewest channels that the method takes.
func TestWinogradStaysWellWithinItsBound(t *testing.T) {
	t.Parallel()
	const epsilon = 0x1p-23
	for _, shapes := range [][2]string{
		{"[1,32,32,16]", "[64,16,3,3]"}, {"[1,1,600,32]", "[64,32,1,3]"}, {"[1,1,600,20]", "[64,20,1,4]"}, {"[1,1,600,16]", "[64,16,1,5]"},
	} {
		for _, values := range [][2]string{{"", ""}, {"~positive", ""}, {"~positive", "~positive"}, {"~100..101", ""}} {
			line := "input=" + shapes[0] + "@NHWC" + values[0] + " filter=" + shapes[1] + values[1]
			fused := backendtest.Prepare(t, testBackend(t), "fused_conv2d", attr.Float32, line)
			digest(t, fused)
			direct := backendtest.Run(t, testBackend(t), "conv2d", nil, fused.In[:2]...)[0]
			largest, worst := 1.0, 0.0
			for i, want := range floats(direct) {
				largest, worst = max(largest, math.Abs(float64(want))), max(worst, math.Abs(float64(want-floats(fused.Out[0])[i])))
			}
			terms := fused.In[1].Len() / fused.In[1].Dims[0]
			switch share := worst / (float64(32+terms) * epsilon * largest); {
			case share == 0:
				t.Errorf("%s was computed directly", line)
			case share > 0.5:
				t.Errorf("%s uses %.2f of its bound", line, share)
			default:
				t.Logf("%s uses %.2f of its bound", line, share)
			}
		}
	}
}

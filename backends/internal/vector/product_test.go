package vector

import "testing"

func TestProductEdges(t *testing.T) {
	checkAll(t, testBackend(t), map[string][]string{
		"matmul": {
			"x=[{1..15},{3,8,11}] y={[3,35],[8,17],[11,1]}",
			"K={7..17} x=[{1..5},$K] y=[{1,3,9},$K] transpose_y=true",
			"x=[389,151] y={[389,37],[389,1]} transpose_x=true",
			"x=[151,389] y=[21,389] transpose_y=true",
			"x=[1159,3] y=[3,19]", "x=[7,50] y=[50,263]", "x=[2,70001] y=[2,70001] transpose_y=true",
			"x=[3,1,9,12] y={[2,12,1],[3,2,12,18],[12,18]}", "x=[2,12,9] y=[2,12,1] transpose_x=true",
			"x=[2,11]~nonfinite y=[9,11]~nonfinite transpose_y=true",
		},
		"linear": {"x=[{2,151},389] weight=[389,{1,35}] {bias=[1],bias=[35],} activation=silu"},
	})
}

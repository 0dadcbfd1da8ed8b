package vector

import "testing"

func TestMovesOfEveryWidth(t *testing.T) {
	const w = "only=float32,int64 W={1..19,33,1023,1025} "
	checkAll(t, testBackend(t), map[string][]string{
		"concat": {w + "x=[5,$W] x=[5,{1,9}] axis=1", "only=float32 x=[40001,1] x=[40001,3] axis=1"},
		"slice":  {w + "input=[3,4,1031] axes=[1,2] starts=[1,0] ends=[3,$W]", "only=int32 input=[2,2,2,2,2,2,2,2,1031] axes=[1,3,5,7] starts=[1,0,1,0] ends=[2,1,2,1]"},
		"expand": {w + "x={[3,1,$W],[3,1,1],[5,1],[$W]} shape=[3,5,$W]", "only=int32 x=[2,1,2,1,2,1,2,1,1031] shape=[2,2,2,2,2,2,2,2,1031]"},
		"gather": {w + "x=[3,7,$W] index=int32[{1,47}]~-7..7 axis=1", "only=float32 x=[3,16391] index=int64[4]~-3..3"},
		"embedding": {
			w + "x=int64[131]~0..7 weight=[7,$W] padding_idx={-1,2}", "only=float32 x=int32[5]~0..2 weight=[2,16391] padding_idx=1",
		},
	})
}

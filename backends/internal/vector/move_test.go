package vector

import "testing"

func TestMovesOfEveryWidth(t *testing.T) {
	const w = "only=float32,int64 W={1..19,33,1023,1025} "
	const sizes = "only=uint8,float16,float32,int64 W={1..9,16,17,18,33,34,65,66,67,131} "
	checkAll(t, testBackend(t), map[string][]string{
		"concat":        {w + "x=[5,$W] x=[5,{1,9}] axis=1", "only=float32 x=[40001,1] x=[40001,3] axis=1"},
		"slice":         {w + "input=[3,4,1031] axes=[1,2] starts=[1,0] ends=[3,$W]", "only=int32 input=[2,2,2,2,2,2,2,2,1031] axes=[1,3,5,7] starts=[1,0,1,0] ends=[2,1,2,1]"},
		"expand":        {w + "x={[3,1,$W],[3,1,1],[5,1],[$W]} shape=[3,5,$W]", "only=int32 x=[2,1,2,1,2,1,2,1,1031] shape=[2,2,2,2,2,2,2,2,1031]"},
		"gather":        {sizes + "x=[3,7,$W] index=int32[{1,47}]~-7..7 axis=1", "only=float32 x=[3,{16391,32801}] index=int64[4]~-3..3", "only=uint8 x=[{2,70},9] index=int64[{1031,33001}]~-9..9 axis=1"},
		"split":         {w + "x=[5,1030] sections=[$W,-1] axis=1", "only=uint8,float32 x={[9001,6],[3,70001]} sections=[1,0,2,-1] axis=1"},
		"flip":          {sizes + "x=[3,$W] axis={[1],[0,1]}", "only=uint8,float32 x={[9001,3],[3,70001],[50,2,3]} axis={[1],[0],[0,1]}"},
		"strided_slice": {sizes + "x=[3,$W] axes=[1] starts=[{0,-1}] ends=[{-9999,9999}] strides=[{2,-2,3,-1}]"},
		"tile":          {sizes + "x=[2,$W] repeat_times={[2,3],[1,1],[3,1,40]}", "only=int32 x=[2,2,2,2,2,2,2,2] repeat_times=[2,2,2,2,2,2,2,2]"},
		"pad": {
			"only=uint8,float32,complex128 x=[3,{1,2,5,70}] paddings={[0,0,9,0],[1,7,0,300],[-1,2,2,-1],[8,0,150,11]} mode={constant,reflect,edge,wrap} pad_value=3",
			"only=float32 x=[2,300,150] paddings=[0,0,1,2,2,1] mode={constant,reflect}",
		},
		"embedding": {
			w + "x=int64[131]~0..7 weight=[7,$W] padding_idx={-1,2}", "only=float32 x=int32[5]~0..2 weight=[2,16391] padding_idx=1",
		},
	})
}

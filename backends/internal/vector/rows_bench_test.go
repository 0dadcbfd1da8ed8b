package vector

import "testing"

func BenchmarkSoftmax(b *testing.B) {
	benchmarkWork(b, "softmax", "x=[2048,2048]", "x=[1536,128]", "x=[2048,2048] axis=0", "x=[8,21,16384] axis=1")
}

func BenchmarkLayerNorm(b *testing.B) {
	benchmarkWork(b, "layer_norm", "x=[2048,2048] scale=[2048] bias=[2048]", "x=[128,384] scale=[384] bias=[384]")
}

func BenchmarkGelu(b *testing.B) { benchmarkWork(b, "gelu", "x=[2048,2048]", "x=[128,1536]") }

func BenchmarkTopK(b *testing.B) {
	benchmarkWork(b, "topk", "x=[1,1000000] k=10", "x=[32,1000000] k=10", "x=[1,1000000] k=1000")
}

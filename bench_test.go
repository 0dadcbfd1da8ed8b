package opkit_test

import (
	"testing"

	"github.com/opkit/opkit"
)

func BenchmarkTinyAdd(b *testing.B) {
	rt := open(b)
	x, y, z := floats(b, rt, make([]float32, 16)), floats(b, rt, make([]float32, 16)), floats(b, rt, make([]float32, 16))
	ctx := b.Context()
	b.Run("into", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := rt.Add(ctx, x, y, opkit.Into(z)); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("new", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			z, err := rt.Add(ctx, x, y)
			if err != nil {
				b.Fatal(err)
			}
			z.Release()
		}
	})
}

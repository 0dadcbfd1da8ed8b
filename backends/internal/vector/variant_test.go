package vector

import (
	"testing"

	"github.com/opkit/opkit/kernelapi"
)

func TestEveryVariantPassesItsCheck(t *testing.T) {
	b := permitted(machine{bestISA(t), detectCache()}, func(kernelapi.Kernel) bool { return false })
	if len(b.variants) == 0 {
		t.Skip("this CPU can run no variant")
	}
	for _, k := range b.Kernels {
		if err := b.Withdraw(k); err != nil {
			t.Errorf("%s for %v with %v: %v", k.Op, k.DType, k.Features, err)
		}
	}
}

func TestAWrongVariantIsWithdrawn(t *testing.T) {
	adding := func(term float32, features ...string) kernelapi.Kernel {
		k := kernelapi.Unary("abs", func(x, out []float32) { out[0] = x[0] + term })
		k.Features = features
		return k
	}
	samples := func() []*kernelapi.Call {
		one := func() []kernelapi.Tensor { return []kernelapi.Tensor{kernelapi.NewTensor([]float32{1}, 1)} }
		return []*kernelapi.Call{{In: one(), Out: one()}}
	}
	plain, sound, wrong := adding(1), adding(1, "a"), adding(2, "b")
	b := backend{variants: []variant{{sound, samples}, {wrong, samples}}}
	b.Kernels = []kernelapi.Kernel{sound, wrong, plain}
	if b.Withdraw(plain) != nil || b.Withdraw(sound) != nil || b.Withdraw(wrong) == nil {
		t.Errorf("got %v, %v and %v; want only the last withdrawn", b.Withdraw(plain), b.Withdraw(sound), b.Withdraw(wrong))
	}
}

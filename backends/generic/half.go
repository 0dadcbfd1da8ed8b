package generic

import "github.com/opkit/opkit/attr"

// half is a 16-bit float. Arithmetic on one is done in float32 and rounded once.
type half interface{ attr.F16 | attr.BF16 }

func widen[H half](x []H, out []float32) {
	if attr.DataTypeOf[H]() == attr.Float16 {
		for i, v := range x {
			out[i] = attr.F16(v).Float32()
		}
		return
	}
	for i, v := range x {
		out[i] = attr.BF16(v).Float32()
	}
}

func narrow[H half](x []float32, out []H) {
	if attr.DataTypeOf[H]() == attr.Float16 {
		for i, v := range x {
			out[i] = H(attr.NewF16(v))
		}
		return
	}
	for i, v := range x {
		out[i] = H(attr.NewBF16(v))
	}
}

// inFloat32 turns a binary loop on float32 into one on a half type.
func inFloat32[H half](loop func(x, y, out []float32)) func(x, y, out []H) {
	const stretch = 512
	return func(x, y, out []H) {
		wide := make([]float32, 2*min(stretch, len(out)))
		for at := 0; at < len(out); at += stretch {
			n := min(stretch, len(out)-at)
			a, b := wide[:n], wide[n:2*n]
			widen(x[at:at+n], a)
			widen(y[at:at+n], b)
			loop(a, b, a)
			narrow(a, out[at:at+n])
		}
	}
}

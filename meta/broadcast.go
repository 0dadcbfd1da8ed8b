package meta

import (
	"slices"

	"github.com/opkit/opkit/attr"
)

// BroadcastInferMeta describes the output of an elementwise op, by NumPy's
// rules. It has the layout of the first input of the highest rank, and the LoD
// of the first input if that has the output's rows.
func BroadcastInferMeta(dtype attr.DataType, out *Tensor, inputs ...*Tensor) error {
	switch {
	case out == nil:
		return nilOut()
	case len(inputs) == 0 || slices.Contains(inputs, nil):
		return Invalidf("", "an input to broadcast is missing")
	}
	widest := inputs[0]
	for _, t := range inputs {
		if t.UnknownRank {
			*out = Tensor{DType: dtype, Layout: t.Layout, UnknownRank: true}
			return nil
		}
		if t.Rank() > widest.Rank() {
			widest = t
		}
	}
	out.Set(dtype, widest.Layout, widest.Dims...)
	for _, t := range inputs {
		aligned := out.Dims[out.Rank()-t.Rank():]
		for i, dim := range t.Dims {
			switch have := aligned[i]; {
			case dim == have || dim == 1:
			case have == 1 || have == Unknown:
				aligned[i] = dim
			case dim != Unknown:
				return Invalidf("", "shapes %v and %v do not broadcast: counted from the last, dims must be equal or 1, but %d meets %d",
					attr.Ints(out.Dims...), attr.Ints(t.Dims...), have, dim)
			}
		}
	}
	if x := inputs[0]; len(x.LoD) > 0 && x.Rank() == out.Rank() && x.Dims[0] == out.Dims[0] {
		out.LoD = x.LoD
	}
	return nil
}

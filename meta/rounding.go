package meta

func roundingOps() []*Op {
	rounding := func(name string, dtypes DTypeSet, doc string) *Op {
		return withExample(unaryOp(name, dtypes, Bound{}, doc), "x='[-1.5,0,0.5,2.7]'")
	}
	round := rounding("round", Floats, "rounds x to the nearest whole number, with ties to even.")
	round.Attrs = []Attr{Optional("decimals", int64(0), "round x·10^decimals, and scale back; from -38 to 38")}
	round.Infer = func(c *Call) error {
		const most = 38 // float32 holds no higher power of ten
		if decimals := c.Attrs.Int("decimals"); decimals < -most || decimals > most {
			return Invalidf("decimals", "got %d; want %d to %d", decimals, -most, most)
		}
		return sameAsFirst(c)
	}
	return []*Op{
		round,
		rounding("floor", Floats, "rounds x down to a whole number."),
		rounding("ceil", Floats, "rounds x up to a whole number."),
		rounding("trunc", Floats, "rounds x toward zero, to a whole number."),
		rounding("sign", Reals, "gives -1, 0 or 1, as x is negative, zero or positive. NaN stays NaN."),
	}
}

package cases

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/opkit/opkit/attr"
)

// Fill returns a copy of the case whose inputs have data. That depends only on
// the seed and on the case's Text, and is the same on every architecture.
func (c *Case) Fill(seed uint64) *Case {
	hash := fnv.New64a()
	hash.Write([]byte(c.Text))
	r := rand.New(rand.NewPCG(seed, hash.Sum64()))

	filled := *c
	filled.In = slices.Clone(c.In)
	for i, draw := range c.domains {
		if draw == nil {
			continue
		}
		t := &filled.In[i]
		size, width := Size(&t.Tensor), Part(t.DType).Size()
		data := make([]byte, (size+15)&^7) // room to write whole words
		for at := 0; at < size; at += width {
			binary.LittleEndian.PutUint64(data[at:], draw(r))
		}
		t.Data = data[:size:size]
	}
	return &filled
}

// Part is the type of each half of a complex dtype, and otherwise dtype itself.
func Part(dtype attr.DataType) attr.DataType {
	switch dtype {
	case attr.Complex64:
		return attr.Float32
	case attr.Complex128:
		return attr.Float64
	}
	return dtype
}

// domain draws the bits of one element, or of half a complex one.
type domain func(*rand.Rand) uint64

func parseDomain(text string, dtype attr.DataType) (domain, error) {
	dtype = Part(dtype)
	if dtype == attr.Bool {
		return func(r *rand.Rand) uint64 { return r.Uint64() & 1 }, nil
	}
	ordinary, positive := between(dtype, -2, 2), between(dtype, 0.05, 4)
	negative := between(dtype, -4, -0.05)
	if !dtype.IsFloat() {
		ordinary = mix(between(dtype, -100, 100), (*rand.Rand).Uint64, 2)
		positive, negative = between(dtype, 1, 100), between(dtype, -100, -1)
	}
	signed := dtype.IsFloat() || dtype.IsSigned()
	switch {
	case text == "", text == "nonfinite" && !dtype.IsFloat():
		return ordinary, nil
	case text == "positive", text == "nonzero" && !signed:
		return positive, nil
	case text == "nonzero":
		return mix(positive, negative, 2), nil
	case text == "ties":
		return oneOf(bitsOf(dtype, 0), bitsOf(dtype, 1), bitsOf(dtype, 2), bitsOf(dtype, 3)), nil
	case text == "special":
		return mix(ordinary, special(dtype), 2), nil
	case text == "nonfinite":
		return mix(ordinary, oneOf(bitsOf(dtype, math.NaN()), bitsOf(dtype, math.Inf(1)), bitsOf(dtype, math.Inf(-1))), 40), nil
	}
	from, to, _ := strings.Cut(text, "..")
	lo, errLo := strconv.ParseFloat(from, 64)
	hi, errHi := strconv.ParseFloat(to, 64)
	if errLo != nil || errHi != nil || lo >= hi {
		return nil, fmt.Errorf("%q is no domain; want LO..HI, positive, nonzero, ties, special or nonfinite", text)
	}
	return between(dtype, lo, hi), nil
}

func between(dtype attr.DataType, lo, hi float64) domain {
	if dtype.IsInteger() && !dtype.IsSigned() && hi > 0 {
		lo = max(lo, 0)
	}
	return func(r *rand.Rand) uint64 { return bitsOf(dtype, lo+float64(r.Float64()*(hi-lo))) }
}

// mix draws from rare once in so many times.
func mix(common, rare domain, times int) domain {
	return func(r *rand.Rand) uint64 {
		if r.IntN(times) == 0 {
			return rare(r)
		}
		return common(r)
	}
}

func oneOf(values ...uint64) domain {
	return func(r *rand.Rand) uint64 { return values[r.IntN(len(values))] }
}

func special(dtype attr.DataType) domain {
	sign := uint64(1) << (8*dtype.Size() - 1)
	if !dtype.IsFloat() {
		return oneOf(0, 1, math.MaxUint64, sign, sign-1, sign+1)
	}
	inf := bitsOf(dtype, math.Inf(1))
	smallestNormal := inf & -inf
	size := oneOf(0, 1, smallestNormal-1, smallestNormal, bitsOf(dtype, 1), inf-1, inf, bitsOf(dtype, math.NaN()))
	return func(r *rand.Rand) uint64 { return size(r) | r.Uint64()&sign }
}

func bitsOf(dtype attr.DataType, v float64) uint64 {
	switch dtype {
	case attr.Float64:
		return math.Float64bits(v)
	case attr.Float32:
		return uint64(math.Float32bits(float32(v)))
	case attr.Float16:
		return uint64(attr.NewF16(v))
	case attr.BFloat16:
		return uint64(attr.NewBF16(v))
	}
	return uint64(int64(math.Floor(v)))
}

// Package cases holds the calls on which kernels are checked, and fills their
// tensors from a seed.
//
// An op's cases are lines of NAME=VALUE words. Attributes are written as for
// opsctl. A list input repeats its name. An input is one of
//
//	x=[2,3]              a shape, in the dtype of the kernel under test
//	x=[1,4,4,3]@NHWC     with a layout
//	index=int64[5]~0..9  with a dtype of its own, and a domain
//	x=:[1,2,nan]         given values, in the kernel's dtype
//	index=int64:[0,-1]   given values and dtype
//	y=const:[3,4]        a Program's constant; where none is marked, all are tried as constants
//
// The domains are
//
//	(none)      floats from -2 to 2; integers both small and of the whole range
//	~LO..HI     from LO up to HI, which is excluded
//	~positive   above 0
//	~nonzero    of either sign, but not near 0
//	~ties       a few whole numbers, so that many are equal
//	~special    half are NaN, infinite, zeros, subnormal or at the dtype's limits
//	~nonfinite  ordinary, but for a few NaNs and infinities
//
// Braces multiply a line, as in a shell: {1,7,33}, {0..17}, {[2,3],[]}. A word
// such as N={3,9} sets a variable, which later words use as $N. The word
// only=float32,float64 (or floats, integers, complexes) limits a line to some
// kernels, and the word "fails" says that the kernel must return an error.
//
// A line is left out for the dtypes with which InferMeta refuses it. The
// attribute that gives the kernel its dtype, and a random op's seed, are filled
// in. Alignment, running in place and thread counts are varied by the checker,
// so a line need not mention them.
package cases

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// table gives the lines of each op. An op's first line is its quick case: keep
// it small, and valid for every dtype.
type table map[string][]string

var allLines = sync.OnceValue(func() table {
	all := table{}
	for _, family := range []table{
		// Element by element.
		arithmeticCases(), divisionCases(), rangeCases(), roundingCases(), functionCases(), activationCases(), rectifierCases(), logicCases(),
		// Making tensors.
		creationCases(), randomCases(),
		// Moving, picking and ordering elements.
		transformCases(), shapeCases(), remapCases(), scatterCases(), orderCases(),
		// Along an axis.
		reductionCases(), rowwiseCases(), cumulativeCases(), fourierCases(),
		// The layers of networks.
		linalgCases(), normCases(), convCases(), windowCases(), resampleCases(), recurrentCases(), quantizeCases(), quantizedLayerCases(), fusedCases(),
	} {
		maps.Copy(all, family)
	}
	return all
})

// For returns the cases that reach op's kernel for dtype and layout, the
// smallest first. Their inputs have no data until Fill is called.
func For(op *meta.Op, dtype attr.DataType, layout attr.Layout) []*Case {
	return Of(op, dtype, layout, allLines()[op.Name]...)
}

// Of is For with other lines than the op's own.
func Of(op *meta.Op, dtype attr.DataType, layout attr.Layout, lines ...string) []*Case {
	var all []*Case
	for _, line := range lines {
		all = append(all, reaching(op, dtype, layout, line)...)
	}
	slices.SortStableFunc(all, func(a, b *Case) int { return cmp.Compare(a.Work, b.Work) })
	return all
}

// Quick returns one small, filled case for a kernel, or nil if it has none. It uses no extension.
func Quick(op *meta.Op, dtype attr.DataType, layout attr.Layout) *Case {
	return First(op, dtype, layout, func(*Case) bool { return true })
}

func reaching(op *meta.Op, dtype attr.DataType, layout attr.Layout, line string) []*Case {
	var found []*Case
	for _, text := range expand(line) {
		if c, err := Parse(op, dtype, text); err == nil && c.Reaches(dtype, layout) {
			found = append(found, c)
		}
	}
	return found
}

// First returns the first of op's cases that a kernel takes and should succeed on, filled, or nil if there is none.
// It parses no further than that.
func First(op *meta.Op, dtype attr.DataType, layout attr.Layout, takes func(*Case) bool) *Case {
	for _, line := range allLines()[op.Name] {
		for _, text := range expand(line) {
			if c, err := Parse(op, dtype, text); err == nil && !c.Fails && c.Reaches(dtype, layout) && takes(c) {
				return c.Fill(1)
			}
		}
	}
	return nil
}

package meta

import (
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
)

// DTypeSet is a set of data types.
type DTypeSet uint32

// Common sets. A dtype that a later release adds joins those of its kind.
const (
	Integers  DTypeSet = 1<<(attr.Int64+1) - 1<<attr.Uint8
	Floats    DTypeSet = 1<<attr.Float16 | 1<<attr.BFloat16 | 1<<attr.Float32 | 1<<attr.Float64
	Complexes DTypeSet = 1<<attr.Complex64 | 1<<attr.Complex128
	Reals              = Integers | Floats
	Numbers            = Reals | Complexes
	AllDTypes          = Numbers | 1<<attr.Bool
)

// SetOf returns the set of dtypes.
func SetOf(dtypes ...attr.DataType) (set DTypeSet) {
	for _, d := range dtypes {
		set |= 1 << d
	}
	return set
}

// Has reports whether d is in the set.
func (s DTypeSet) Has(d attr.DataType) bool { return s&(1<<d) != 0 }

// List returns the members.
func (s DTypeSet) List() []attr.DataType {
	return slices.DeleteFunc(attr.DataTypes(), func(d attr.DataType) bool { return !s.Has(d) })
}

func (s DTypeSet) String() string {
	var names []string
	for _, d := range s.List() {
		names = append(names, d.String())
	}
	return strings.Join(names, ", ")
}

// commonDType returns the dtype in which two tensors are combined, by phi's rule,
// or Undefined: different dtypes mix only if both are floats or one is complex.
func commonDType(a, b attr.DataType) attr.DataType {
	either := SetOf(a, b)
	switch {
	case a == b:
		return a
	case either&SetOf(attr.Uint16, attr.Uint32, attr.Uint64) != 0:
		return attr.Undefined
	case either.Has(attr.Complex128), either.Has(attr.Complex64) && either.Has(attr.Float64):
		return attr.Complex128
	case either.Has(attr.Complex64):
		return attr.Complex64
	case either&^Floats != 0:
		return attr.Undefined
	case either.Has(attr.Float64):
		return attr.Float64
	}
	return attr.Float32
}

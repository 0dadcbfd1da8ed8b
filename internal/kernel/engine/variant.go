package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/cpu"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Variant tells apart a backend's kernels for one op, dtype and layout, as in
// "avx512vnni". It is empty for the plain one.
func (k *Kernel) Variant() string {
	var parts []string
	for _, feature := range k.Features {
		parts = append(parts, strings.ToLower(feature))
	}
	if slices.Sort(parts); k.Precision != 0 {
		parts = append(parts, k.Precision.String()+" precision")
	}
	return strings.Join(slices.Compact(parts), ", ")
}

// IsVector reports whether the backend ranks with the bundled vector ones, whose calls are over in microseconds unless they are long.
func (d *Description) IsVector() bool {
	return d.Priority >= kernelapi.PriorityVector && d.Priority < kernelapi.PriorityCustom
}

// WithdrawUnsupported marks the kernels that need features which this machine lacks or hides.
func (d *Description) WithdrawUnsupported() error {
	if !slices.ContainsFunc(d.Kernels, func(k Kernel) bool { return len(k.Features) > 0 }) {
		return nil
	}
	features, err := cpu.Detect()
	if err != nil {
		return err
	}
	for i := range d.Kernels {
		if lack := features.Check(d.Kernels[i].Features); lack != nil {
			d.Kernels[i].Withdrawn = lack.Error()
		}
	}
	return nil
}

func validateFeatures(features []string) error {
	for _, feature := range features {
		if !isLabel(strings.ToLower(feature)) {
			return fmt.Errorf("%.80q is not the name of a CPU feature, such as avx2", feature)
		}
	}
	return nil
}

func (k *Kernel) validateVariant() error {
	switch {
	case k.Precision == 0 || k.Withdrawn != "":
	case k.Precision != attr.BFloat16:
		return fmt.Errorf("its Precision is %v; want bfloat16 or none", k.Precision)
	case k.DType != attr.Float32 && k.DType != attr.BFloat16:
		return fmt.Errorf("it is for %v, but only kernels for float32 and bfloat16 may have a Precision", k.DType)
	case k.Standard && !sumsTerms(standard.Ops()[k.Op]):
		return errors.New("it has a Precision, but the op's bound is not relative to the terms of a sum, as that of matmul is")
	}
	return validateFeatures(k.Features)
}

// sumsTerms reports whether the sizes of op's terms say how far rounding its inputs can move a result.
func sumsTerms(op *meta.Op) bool {
	return op != nil && (!op.Exact && op.Bound.Of == meta.OfTerms || op.Name == "fused_linear" || op.Name == "fused_conv2d")
}

package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// check compares every contender's result with the first one's.
func (f field) check(w workload) error {
	want, err := f[0].result()
	if err != nil {
		return err
	}
	for _, c := range f[1:] {
		got, err := c.result()
		if err == nil {
			err = agree(w, got, want)
		}
		if err != nil {
			return fmt.Errorf("%s against %s: %w", c.name, f[0].name, err)
		}
	}
	return nil
}

// agree demands the same bits, but for random ops, which must have the same
// distribution, and for ops whose rounding depends on the order of the work.
func agree(w workload, got, want []byte) error {
	rounded := []string{"rowwise_sum", "colwise_sum", "matmul", "search", "softmax", "layer_norm", "gelu"}
	switch {
	case len(got) != len(want):
		return fmt.Errorf("%d bytes against %d", len(got), len(want))
	case bytes.Equal(got, want):
		return nil
	case w.random():
		gotMean, gotDeviation := stat.MeanStdDev(numbers(w.dtype, got), nil)
		mean, deviation := stat.MeanStdDev(numbers(w.dtype, want), nil)
		if limit := deviation / 100; math.Abs(gotMean-mean) < limit && math.Abs(gotDeviation-deviation) < limit {
			return nil
		}
		return fmt.Errorf("mean and deviation %g, %g against %g, %g", gotMean, gotDeviation, mean, deviation)
	case slices.Contains(rounded, w.op):
		a, b := numbers(w.dtype, got), numbers(w.dtype, want)
		limit := 1e-5 * floats.Norm(b, math.Inf(1))
		for i := range a {
			if !(math.Abs(a[i]-b[i]) <= limit) {
				return fmt.Errorf("element %d is %g against %g", i, a[i], b[i])
			}
		}
		return nil
	}
	return errors.New("the bits differ")
}

func numbers(dtype attr.DataType, data []byte) []float64 {
	if dtype == attr.Int64 {
		return widen[int64](dtype, data)
	}
	return widen[float32](dtype, data)
}

func widen[T int64 | float32](dtype attr.DataType, data []byte) []float64 {
	values := kernelapi.Values[T](kernelapi.Tensor{Tensor: meta.Tensor{DType: dtype}, Data: data})
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}

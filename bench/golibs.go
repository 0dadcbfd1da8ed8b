package main

import (
	"encoding/binary"

	"github.com/viterin/vek/vek32"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/opkit/opkit"
)

// loop does a workload on slices: it writes z from x and y.
type loop func(z, x, y []float32)

// goLibraries returns the spellings that gonum and vek have for w.
func goLibraries(w workload) map[string]loop {
	d := w.dims
	switch w.op {
	case "add":
		return map[string]loop{"vek": func(z, x, y []float32) { vek32.Add_Into(z, x, y) }}
	case "add_relu":
		return map[string]loop{"vek": func(z, x, y []float32) { vek32.MaximumNumber_Inplace(vek32.Add_Into(z, x, y), 0) }}
	case "full":
		return map[string]loop{"vek": func(z, _, _ []float32) { vek32.Repeat_Into(z, 1.5, len(z)) }}
	case "rowwise_add":
		return map[string]loop{"vek": func(z, x, y []float32) {
			for i := 0; i < len(x); i += d[1] {
				vek32.Add_Into(z[i:i+d[1]], x[i:i+d[1]], y)
			}
		}}
	case "rowwise_sum":
		return map[string]loop{"vek": func(z, x, _ []float32) {
			for i := range z {
				z[i] = vek32.Sum(x[i*d[1]:][:d[1]])
			}
		}}
	case "colwise_sum":
		return map[string]loop{"vek": func(z, x, _ []float32) {
			for i := copy(z, x); i < len(x); i += d[1] {
				vek32.Add_Inplace(z, x[i:i+d[1]])
			}
		}}
	case "matmul":
		return map[string]loop{
			"gonum": func(z, x, y []float32) {
				blas32.Implementation().Sgemm(blas.NoTrans, blas.NoTrans, d[0], d[2], d[1], 1, x, d[1], y, d[2], 0, z, d[2])
			},
			"vek": func(z, x, y []float32) { clear(z); vek32.MatMul_Into(z, x, y, d[1]) },
		}
	}
	return nil
}

// enterLoop adds a Go loop to the field, on copies of j's inputs.
func enterLoop[T float32 | int32](f *field, name string, j *job, run func(z []T, x, y []float32)) error {
	var in [2][]float32
	for i, t := range j.in {
		var err error
		if in[i], err = opkit.Values[float32](t); err != nil {
			return err
		}
	}
	z := make([]T, j.out.Len())
	call := func() error { run(z, in[0], in[1]); return nil }
	result := func() ([]byte, error) {
		run(z, in[0], in[1])
		return binary.Append(nil, binary.NativeEndian, z)
	}
	*f = append(*f, contender{name: name, time: timer(call), result: result})
	return nil
}

package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// productRows are a square, a tall and a thin product in each dtype but float32, which the table has.
func productRows() (rows []workload) {
	for _, dtype := range []attr.DataType{attr.Float64, attr.Float16, attr.BFloat16, attr.Int8} {
		for _, dims := range [][]int{{1024, 1024, 1024}, {20000, 16, 9}, {1, 2048, 2048}} {
			rows = append(rows, work("matmul", dims...).as(dtype))
		}
	}
	return rows
}

// products times matmul in the other dtypes, beside the peers that have them. Reduced precision matters only to bfloat16.
func (s *session) products(w io.Writer) error {
	libraries := []string{"NumPy", "PyTorch"}
	peers, err := s.startPythons("products.py", libraries...)
	if err != nil {
		return err
	}
	defer peers.close()
	reduced, err := s.openPlugins(opkit.WithPrecision(attr.BFloat16))
	if err != nil {
		return err
	}
	defer reduced.Close()
	header(w, append([]string{"Work", "Speed-up", "opkit"}, libraries...)...)
	for _, row := range productRows() {
		name := fmt.Sprintf("%v, %v", row, row.dtype)
		if !s.only.MatchString(name) {
			continue
		}
		t, err := s.timeProduct(reduced, row, peers)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		line(w, name, ratio(t.fastest(libraries...), t["plugin"]), duration(t["plugin"]), duration(t[libraries[0]]), duration(t[libraries[1]]))
	}
	fmt.Fprintln(w)
	s.describeSoftware(w, peers)
	return nil
}

func (s *session) timeProduct(h host, w workload, peers *pythons) (times, error) {
	j := new(job)
	f := field{{name: "plugin", release: j.release}}
	defer f.release()
	if err := s.prepareProduct(h, w, j); err != nil {
		return nil, err
	}
	f[0].time = timer(j.call)
	var want []byte
	if err := j.out.ReadBytes(func(data []byte) { want = slices.Clone(data) }); err != nil {
		return nil, err
	}
	if err := peers.enter(&f, w, j); err != nil {
		return nil, err
	}
	for _, peer := range f[1:] {
		got, err := peer.result()
		if err == nil {
			err = productsAgree(w.dtype, got, want)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", peer.name, err)
		}
	}
	runtime.GC()
	return s.race(f, 0)
}

// prepareProduct is workload.prepare for any dtype. int8 gets its whole range.
func (s *session) prepareProduct(h host, w workload, j *job) (err error) {
	rt, reach := h.Runtime, 1.0
	if w.dtype == attr.Int8 {
		reach = 128
	}
	for i, shape := range w.inputShapes() {
		t, err := j.hold(rt.Uniform(s.ctx, shape, opkit.Attr("seed", i+1), opkit.Attr("min", -reach), opkit.Attr("max", reach)))
		if err == nil {
			t, err = j.hold(rt.Cast(s.ctx, t, w.dtype))
		}
		if err != nil {
			return err
		}
		j.in = append(j.in, t)
	}
	if j.out, err = j.hold(rt.MatMul(s.ctx, j.in[0], j.in[1])); err != nil {
		return err
	}
	into := []opkit.Arg{opkit.Into(j.out)}
	j.call = func() error { _, err := rt.MatMul(s.ctx, j.in[0], j.in[1], into...); return err }
	return nil
}

// productsAgree allows two steps of a half's rounding at the largest result, and integers none.
func productsAgree(dtype attr.DataType, got, want []byte) error {
	if len(got) != len(want) {
		return fmt.Errorf("%d bytes against %d", len(got), len(want))
	}
	a, b := productNumbers(dtype, got), productNumbers(dtype, want)
	limit := map[attr.DataType]float64{attr.Float64: 1e-13, attr.Float16: 0x1p-9, attr.BFloat16: 0x1p-6}[dtype] * floats.Norm(b, math.Inf(1))
	for i := range a {
		if !(math.Abs(a[i]-b[i]) <= limit) {
			return fmt.Errorf("element %d is %g against %g", i, a[i], b[i])
		}
	}
	return nil
}

// productNumbers reads the result of a product whose inputs have the dtype.
func productNumbers(dtype attr.DataType, data []byte) []float64 {
	switch dtype {
	case attr.Float16:
		return converted(data, attr.F16.Float32)
	case attr.BFloat16:
		return converted(data, attr.BF16.Float32)
	case attr.Int8:
		return converted(data, func(v int32) float64 { return float64(v) })
	}
	return attr.Elements[float64](data)
}

func converted[E attr.Element, F float32 | float64](data []byte, convert func(E) F) (values []float64) {
	for _, v := range attr.Elements[E](data) {
		values = append(values, float64(convert(v)))
	}
	return values
}

package main

import (
	"testing"

	"github.com/opkit/opkit/attr"
)

func TestEveryProductRunsWhenShrunk(t *testing.T) {
	s := &session{ctx: t.Context(), threads: 2, rounds: 1, turn: 1}
	var err error
	if s.plugin, err = s.openLinked(); err != nil {
		t.Fatal(err)
	}
	defer s.plugin.Close()
	for _, w := range productRows() {
		w.dims = []int{5, 7, 9}
		if took, err := s.timeProduct(s.plugin, w, new(pythons)); err != nil || took["plugin"] <= 0 {
			t.Errorf("%v: took %v, with error %v", w.dtype, took, err)
		}
	}
}

func TestProductsMustAgreeAsTheirDTypeAllows(t *testing.T) {
	const halfOne, brainOne = 0x3C00, 0x3F80
	for _, c := range []struct {
		dtype     attr.DataType
		got, want []byte
		agrees    bool
	}{
		{attr.Int8, attr.Bytes([]int32{1<<30 + 1}), attr.Bytes([]int32{1 << 30}), false},
		{attr.Float64, attr.Bytes([]float64{1 + 1e-15}), attr.Bytes([]float64{1}), true},
		{attr.Float64, attr.Bytes([]float64{1 + 1e-9}), attr.Bytes([]float64{1}), false},
		{attr.Float16, attr.Bytes([]uint16{halfOne + 2}), attr.Bytes([]uint16{halfOne}), true},
		{attr.BFloat16, attr.Bytes([]uint16{brainOne + 3}), attr.Bytes([]uint16{brainOne}), false},
	} {
		if err := productsAgree(c.dtype, c.got, c.want); (err == nil) != c.agrees {
			t.Errorf("%v: %v against %v gave %v", c.dtype, c.got, c.want, err)
		}
	}
}

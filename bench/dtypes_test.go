package main

import (
	"slices"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// The report leaves out a call that is refused, so a misspelt one would go unseen.
func TestEverySpellingHasAVectorKernel(t *testing.T) {
	s := &session{ctx: t.Context(), threads: 2}
	var err error
	if s.plugin, err = s.openLinked(); err != nil {
		t.Fatal(err)
	}
	defer s.plugin.Close()
	if s.plugin.vector.Name == "builtin" {
		t.Skip("this CPU has no vector backend")
	}
	left := spellings()
	for _, dtype := range []attr.DataType{attr.Float32, attr.Int32, attr.Bool} {
		if err := s.withStock(dtype, 1024, func(all stock) error {
			left = slices.DeleteFunc(left, func(c spelling) bool {
				op, args := all.bind(c.call)
				_, err := s.plugin.Explain(s.ctx, op, append(args, opkit.Pin(s.plugin.vector.Name))...)
				return err == nil
			})
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range left {
		t.Errorf("%s is refused in every dtype", c.call)
	}
}

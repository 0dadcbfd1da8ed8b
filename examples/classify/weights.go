package main

import (
	"io/fs"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/tensorio"
)

// readWeights returns a model's tensors, with its floats as float32. The scope owns them.
func readWeights(s *opkit.Scope, rt *opkit.Runtime, files fs.FS) map[string]*opkit.Tensor {
	file, err := tensorio.OpenFS(files, "model.safetensors")
	if err != nil {
		s.Fail(err)
		return nil
	}
	defer file.Close()
	weights, err := file.LoadAll(rt)
	s.Fail(err)
	for name, stored := range weights {
		if s.Own(stored, nil); stored.DType().IsFloat() && stored.DType() != attr.Float32 {
			weights[name] = s.Cast(stored, attr.Float32)
			stored.Release()
		}
	}
	return weights
}

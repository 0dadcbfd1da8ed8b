package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/meta"
)

// decode appends the likeliest next token to ids, count times or until it is one of ends.
func decode(outer *opkit.Scope, model *opkit.Program, ids []int32, count int, ends []int32) []int32 {
	s := outer.NewScope()
	defer s.Close()
	var previous []*opkit.Tensor // the last run's outputs: the logits, and then the key/value cache
	cached := 0                  // how many tokens the cache covers
	for range count {
		var inputs []opkit.Arg
		for _, port := range model.Inputs() {
			inputs = append(inputs, opkit.Input(port.Name, input(s, model, port, ids, cached, previous)))
		}
		previous = s.RunProgram(model, inputs...)
		logits := s.Gather(previous[0], s.Tensor(-1), opkit.Axis(1))
		next := opkit.Item[int32](s, s.ArgMax(logits, -1))
		if s.Err() != nil || slices.Contains(ends, next) {
			break
		}
		if slices.ContainsFunc(model.Inputs(), isCache) {
			cached = len(ids)
		}
		ids = append(ids, next)
		s.ReleaseExcept(previous[1:]...)
	}
	return ids
}

// input makes one of the model's inputs. Exports differ in which ones they have.
func input(s *opkit.Scope, model *opkit.Program, port opkit.Port, ids []int32, cached int, previous []*opkit.Tensor) *opkit.Tensor {
	dtype := port.Meta.DType
	switch {
	case port.Name == "input_ids":
		return s.Cast(s.Tensor([][]int32{ids[cached:]}), dtype)
	case port.Name == "attention_mask":
		return s.Full([]int{1, len(ids)}, 1, opkit.DType(dtype))
	case port.Name == "position_ids":
		return s.Reshape(s.Arange(cached, len(ids), opkit.DType(dtype)), []int{1, -1})
	case port.Name == "use_cache_branch":
		return s.Tensor([]bool{cached > 0})
	case isCache(port) && cached == 0:
		return s.Empty([]int{1, port.Meta.Dims[1], 0, port.Meta.Dims[3]}, opkit.DType(dtype))
	case isCache(port):
		_, layer, _ := strings.Cut(port.Name, ".") // past_key_values.0.key comes from present.0.key
		if i := slices.IndexFunc(model.Outputs(), func(out opkit.Port) bool { return out.Name == "present."+layer }); i > 0 {
			return previous[i]
		}
	}
	s.Fail(fmt.Errorf("the model's input %q is none that a decoder is known to have", port.Name))
	return nil
}

// isCache reports whether an input holds past keys or values, as [batch, heads, tokens, size].
func isCache(port opkit.Port) bool {
	dims := port.Meta.Dims
	return strings.HasPrefix(port.Name, "past") && len(dims) == 4 && dims[1] != meta.Unknown && dims[3] != meta.Unknown
}

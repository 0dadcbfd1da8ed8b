package operand

import (
	"fmt"
	"maps"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/nearest"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Weight returns the tensor with a name. Unless dims is empty, it must have them; meta.Unknown fits any dim.
func Weight[T interface {
	comparable
	Meta() meta.Tensor
}](weights map[string]T, name string, dims []int) (none T, _ error) {
	t, found := weights[name]
	fits := func(got, want int) bool { return got == want || want == meta.Unknown }
	switch {
	case len(weights) == 0:
		return none, fmt.Errorf("the weight %q was %w: there are no weights", name, registry.ErrNotFound)
	case !found:
		return none, fmt.Errorf("the weight %q was %w; %s", name, registry.ErrNotFound, nearest.Phrase(name, maps.Keys(weights)))
	case t == none:
		return none, meta.Invalidf("", "the weight %q is nil", name)
	case len(dims) > 0 && !slices.EqualFunc(t.Meta().Dims, dims, fits):
		return none, meta.Invalidf("", "the weight %q is %v; want the shape %v", name, t.Meta(), attr.Ints(dims...))
	}
	return t, nil
}

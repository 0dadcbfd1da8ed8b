package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// RelativeDistance is |got - want| / |want|. Integers must be the same.
func RelativeDistance(got, want attr.Literal) (float64, error) {
	if got.Type != want.Type || !slices.Equal(got.Dims, want.Dims) {
		return 0, fmt.Errorf("got %v%v; want %v%v", got.Type, got.Dims, want.Type, want.Dims)
	}
	var difference, norm float64
	for i := range meta.Product(want.Dims) {
		g, w := attr.ScalarAt(got.Type, got.Data, i), attr.ScalarAt(want.Type, want.Data, i)
		x, y := g.Float(), w.Float()
		if g != w && (!want.Type.IsFloat() || math.IsNaN(x-y) || math.IsInf(x-y, 0)) {
			return 0, fmt.Errorf("element %d is %s; want %s", i, g.Text(), w.Text())
		} else if !math.IsNaN(x - y) {
			difference += (x - y) * (x - y)
			norm += y * y
		}
	}
	if difference == 0 {
		return 0, nil
	}
	return math.Sqrt(difference / norm), nil
}

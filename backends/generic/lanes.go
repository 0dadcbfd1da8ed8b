package generic

import "github.com/opkit/opkit/meta"

// lanes views a tensor as [outer, length, inner]. A lane is the elements that
// differ only in the middle index.
type lanes struct{ outer, length, inner int }

// lanesAlong merges the axes from first up to end. A 0-d tensor is one lane of one element.
func lanesAlong(dims []int, first, end int) lanes {
	end = min(end, len(dims))
	return lanes{meta.Product(dims[:first]), meta.Product(dims[first:end]), meta.Product(dims[end:])}
}

func (l lanes) count() int { return l.outer * l.inner }

// start is the place of a lane's first element. The others follow, l.inner apart.
func (l lanes) start(lane int) int { return lane/l.inner*l.length*l.inner + lane%l.inner }

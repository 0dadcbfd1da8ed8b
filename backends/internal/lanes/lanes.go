// Package lanes walks a tensor along some of its axes, the same way for every backend.
package lanes

import "github.com/opkit/opkit/meta"

// A View sees a tensor as [Outer, Length, Inner]. A lane is the elements that
// differ only in the middle index.
type View struct{ Outer, Length, Inner int }

// Along merges the axes from first up to end. A 0-d tensor is one lane of one element.
func Along(dims []int, first, end int) View {
	end = min(end, len(dims))
	return View{meta.Product(dims[:first]), meta.Product(dims[first:end]), meta.Product(dims[end:])}
}

// Rows is the view of count consecutive lanes.
func Rows(count, length int) View { return View{count, length, 1} }

// Count is the number of lanes.
func (l View) Count() int { return l.Outer * l.Inner }

// Start is the place of a lane's first element. The others follow, Inner apart.
func (l View) Start(lane int) int { return lane/l.Inner*l.Length*l.Inner + lane%l.Inner }

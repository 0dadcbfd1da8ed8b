package meta

import (
	"fmt"

	"github.com/opkit/opkit/attr"
)

// Attrs are the attributes of one call, each of the kind that its op declares,
// with defaults filled in. So the getters cannot fail on a user's input: they
// panic only when asked for a name or kind that the op does not declare.
type Attrs []NamedAttr

// NamedAttr is one attribute of a call.
type NamedAttr struct {
	Name  string
	Value attr.Attribute
}

// Lookup returns the named attribute, or nil if the call has none.
func (a Attrs) Lookup(name string) *attr.Attribute {
	for i := range a {
		if a[i].Name == name {
			return &a[i].Value
		}
	}
	return nil
}

// AttrAs returns the named attribute as a T, for kinds with no getter of their own.
func AttrAs[T attr.Alternative](a Attrs, name string) T {
	v, err := attr.As[T](*a.find(name))
	if err != nil {
		panic(fmt.Errorf("attribute %s: %w", name, err))
	}
	return v
}

func (a Attrs) find(name string) *attr.Attribute {
	value := a.Lookup(name)
	if value == nil {
		panic(fmt.Errorf("the op has no attribute %q", name))
	}
	return value
}

// Set lets Infer put an attribute in its plainest form, such as an axis that
// is not negative, to spare every kernel that work.
func (a Attrs) Set(name string, value attr.Attribute) { *a.find(name) = value }

// Int returns an int32 or int64 attribute.
func (a Attrs) Int(name string) int {
	if a.find(name).Kind() == attr.KindInt32 {
		return int(AttrAs[int32](a, name))
	}
	return int(AttrAs[int64](a, name))
}

// Float returns a float32 or float64 attribute.
func (a Attrs) Float(name string) float64 {
	if a.find(name).Kind() == attr.KindFloat32 {
		return float64(AttrAs[float32](a, name))
	}
	return AttrAs[float64](a, name)
}

// Bool returns a bool attribute.
func (a Attrs) Bool(name string) bool { return AttrAs[bool](a, name) }

// Text returns a string attribute.
func (a Attrs) Text(name string) string { return AttrAs[string](a, name) }

// Scalar returns a Scalar attribute.
func (a Attrs) Scalar(name string) attr.Scalar { return AttrAs[attr.Scalar](a, name) }

// Ints returns the values of an IntArray attribute. Do not change them.
func (a Attrs) Ints(name string) []int { return AttrAs[attr.IntArray](a, name).Values }

// DType returns a DataType attribute.
func (a Attrs) DType(name string) attr.DataType { return AttrAs[attr.DataType](a, name) }

// Layout returns a Layout attribute.
func (a Attrs) Layout(name string) attr.Layout { return AttrAs[attr.Layout](a, name) }

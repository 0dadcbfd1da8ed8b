package moves

import "github.com/opkit/opkit/attr"

// pickElements fills out with the elements of x at the places. They have 1, 2, 4, 8 or 16 bytes.
func pickElements(out, x []byte, places []int, size int) {
	switch size {
	case 1:
		pick[uint8](out, x, places)
	case 2:
		pick[uint16](out, x, places)
	case 4:
		pick[uint32](out, x, places)
	case 8:
		pick[uint64](out, x, places)
	default:
		pick[complex128](out, x, places)
	}
}

func pick[T attr.Element](out, x []byte, places []int) {
	to, from := attr.Elements[T](out)[:len(places)], attr.Elements[T](x)
	for i, place := range places {
		to[i] = from[place]
	}
}

// putElements is the reverse of pickElements.
func putElements(out, x []byte, places []int, size int) {
	switch size {
	case 1:
		put[uint8](out, x, places)
	case 2:
		put[uint16](out, x, places)
	case 4:
		put[uint32](out, x, places)
	case 8:
		put[uint64](out, x, places)
	default:
		put[complex128](out, x, places)
	}
}

func put[T attr.Element](out, x []byte, places []int) {
	to, from := attr.Elements[T](out), attr.Elements[T](x)[:len(places)]
	for i, place := range places {
		to[place] = from[i]
	}
}

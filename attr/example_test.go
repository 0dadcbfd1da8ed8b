package attr_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/opkit/opkit/attr"
)

// An Attribute holds one value of a known kind. As reads it back unchanged, and To converts it.
func Example() {
	axis := attr.Of(int64(2))
	fmt.Println(attr.As[int64](axis))

	_, err := attr.As[float32](axis)
	fmt.Println(errors.Is(err, attr.ErrInvalid))

	axes, err := axis.To(attr.KindIntArray)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(axes.Kind(), axes)
	// Output:
	// 2 <nil>
	// true
	// IntArray [2]
}

func ExampleParseDataType() {
	dtype, err := attr.ParseDataType("fp16")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dtype, dtype.Size(), dtype.IsFloat())
	// Output: float16 2 true
}

// A value that does not fit is an error. It is never wrapped or truncated.
func ExampleScalarAs() {
	for _, value := range []float64{255, 256, 0.5} {
		if b, err := attr.ScalarAs[uint8](attr.ScalarOf(value)); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(b)
		}
	}
	// Output:
	// 255
	// 256 does not fit uint8: want a whole number from 0 to 255
	// 0.5 does not fit uint8: want a whole number from 0 to 255
}

// Go has no half-precision types, so the elements of float16 and bfloat16 tensors are F16 and BF16.
func ExampleNewF16() {
	fmt.Println(attr.NewF16(100.26).Float32(), attr.NewBF16(100.26).Float32())
	// Output: 100.25 100.5
}

// Literals are how tensors are written on opsctl's command line.
func ExampleParseLiteral() {
	literal, err := attr.ParseLiteral("int64:[[1,2,3],[4,5,6]]")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(literal.Type, literal.Dims, attr.Elements[int64](literal.Data))
	// Output: int64 [2 3] [1 2 3 4 5 6]
}

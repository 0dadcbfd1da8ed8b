package meta_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// This infers the shape of a matrix product whose batch size is not known yet.
func Example() {
	ops := meta.Ops()
	matmul := ops[slices.IndexFunc(ops, func(op *meta.Op) bool { return op.Name == "matmul" })]
	fmt.Println(matmul.Name + matmul.Signature())

	var call meta.Call
	call.Reset(matmul, meta.Config{})
	call.In = []*meta.Tensor{
		{DType: attr.Float32, Layout: attr.NCHW, Dims: []int{meta.Unknown, 384}},
		{DType: attr.Float32, Layout: attr.NCHW, Dims: []int{10, 384}},
	}
	if err := call.SetAttr("transpose_y", attr.Of(true)); err != nil {
		log.Fatal(err)
	}
	if err := call.Infer(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(call.Out[0])
	// Output:
	// matmul(x, y, transpose_x=false, transpose_y=false)
	// float32[-1,10]
}

// A backend defines a custom op in the same way as the standard ops are defined.
func ExampleOp() {
	movingAverage := &meta.Op{
		Name:    "moving_average",
		Doc:     "averages each window of consecutive elements of a vector.",
		Inputs:  []meta.Input{{Name: "x"}},
		Attrs:   []meta.Attr{meta.Optional("window", int64(3), "the number of elements in each average")},
		Outputs: []meta.Output{{Name: "out"}},
		DTypes:  meta.Floats,
		Infer: func(c *meta.Call) error {
			x, window := c.In[0], c.Attrs.Int("window")
			switch {
			case x.Rank() != 1:
				return meta.Invalidf("x", "got %v; want a vector", x)
			case window < 1:
				return meta.Invalidf("window", "got %d; want at least 1", window)
			case x.Dims[0] == meta.Unknown:
				c.Out[0].Set(x.DType, x.Layout, meta.Unknown)
			default:
				c.Out[0].Set(x.DType, x.Layout, max(x.Dims[0]-window+1, 0))
			}
			return nil
		},
	}
	if err := movingAverage.Validate(); err != nil {
		log.Fatal(err)
	}

	var call meta.Call
	for _, dims := range [][]int{{10}, {2, 5}} {
		call.Reset(movingAverage, meta.Config{Runtime: true})
		call.In = []*meta.Tensor{{DType: attr.Float32, Layout: attr.NCHW, Dims: dims}}
		if err := call.Infer(); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(call.Out[0])
		}
	}
	// Output:
	// float32[8]
	// moving_average: x: got float32[2,5]; want a vector
}

func ExampleBroadcastInferMeta() {
	column := meta.Tensor{DType: attr.Float32, Layout: attr.NCHW, Dims: []int{4, 1}}
	row := meta.Tensor{DType: attr.Float32, Layout: attr.NCHW, Dims: []int{3}}
	var out meta.Tensor
	if err := meta.BroadcastInferMeta(attr.Bool, &out, &column, &row); err != nil {
		log.Fatal(err)
	}
	fmt.Println(out)
	// Output: bool[4,3]
}

package main

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

const inputName = "images"

// resNet writes a ResNet as a Program. The weights say how deep and wide it is.
type resNet struct {
	*opkit.Builder
	weights map[string]*opkit.Tensor
}

// buildResNet returns the Program that turns [images, 3, height, width] into [images, classes] logits.
func buildResNet(ctx context.Context, rt *opkit.Runtime, files fs.FS, classes int) (*opkit.Program, error) {
	s := rt.NewScope(ctx)
	defer s.Close() // the Program keeps the weights that it needs
	b := resNet{rt.NewBuilder(), readWeights(s, rt, files)}
	if s.Err() != nil {
		return nil, s.Err()
	}
	x := b.Input(inputName, attr.Float32, meta.Unknown, 3, meta.Unknown, meta.Unknown)
	x = b.Pool2D(b.Relu(b.conv(x, "conv1", "bn1", 2)), []int{3, 3}, "max", opkit.Strides(2), opkit.Paddings(1))
	for stage := 1; stage <= 4; stage++ {
		x = b.block(x, fmt.Sprintf("layer%d.0.", stage), min(stage, 2))
		for i := 1; b.weights[fmt.Sprintf("layer%d.%d.conv1.weight", stage, i)] != nil; i++ {
			x = b.block(x, fmt.Sprintf("layer%d.%d.", stage, i), 1)
		}
	}
	x = b.Mean(x, opkit.Axis(2, 3))
	weight, bias := b.Weight(b.weights, "fc.weight", classes, meta.Unknown), b.Weight(b.weights, "fc.bias", classes)
	return b.Build(ctx, b.Linear(x, weight, bias, opkit.TransposeWeight()))
}

func (b resNet) block(x opkit.Value, at string, stride int) opkit.Value {
	strides := []int{stride, 1}
	if b.weights[at+"conv3.weight"] != nil { // a bottleneck
		strides = []int{1, stride, 1}
	}
	y := x
	for i, stride := range strides {
		if i > 0 {
			y = b.Relu(y)
		}
		y = b.conv(y, fmt.Sprint(at, "conv", i+1), fmt.Sprint(at, "bn", i+1), stride)
	}
	if b.weights[at+"downsample.0.weight"] != nil {
		x = b.conv(x, at+"downsample.0", at+"downsample.1", stride)
	}
	return b.Relu(b.Add(x, y))
}

// conv is a convolution and the batch norm after it. Build makes one step of them, and of the relu that follows.
func (b resNet) conv(x opkit.Value, name, norm string, stride int) opkit.Value {
	filter := b.Weight(b.weights, name+".weight", meta.Unknown, meta.Unknown, meta.Unknown, meta.Unknown)
	dims := filter.Meta().Dims
	if len(dims) == 0 { // the Builder has failed, and Build will say why
		return x
	}
	perChannel := func(part string) opkit.Value { return b.Weight(b.weights, norm+part, dims[0]) }
	y := b.Conv2D(x, filter, opkit.Value{}, opkit.Strides(stride), opkit.Paddings(dims[2]/2))
	return b.BatchNorm(y, perChannel(".running_mean"), perChannel(".running_var"), perChannel(".weight"), perChannel(".bias"))
}

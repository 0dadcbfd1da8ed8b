package main

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/tensorio"
)

const inputName = "images"

// resNet writes a ResNet as a Program. The weights say how deep and wide it is.
type resNet struct {
	*opkit.Builder
	weights *weights
}

// buildResNet returns the Program that turns [images, 3, height, width] into [images, classes] logits.
func buildResNet(ctx context.Context, rt *opkit.Runtime, files fs.FS, classes int) (*opkit.Program, error) {
	file, err := tensorio.OpenFS(files, "model.safetensors")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	b := resNet{rt.NewBuilder(), &weights{ctx: ctx, rt: rt, file: file}}
	x := b.Input(inputName, attr.Float32, meta.Unknown, 3, meta.Unknown, meta.Unknown)
	x = b.Pool2D(b.Relu(b.conv(x, "conv1", "bn1", 2)), []int{3, 3}, "max", opkit.Attr("strides", 2), opkit.Attr("paddings", 1))
	for stage := 1; stage <= 4; stage++ {
		x = b.block(x, fmt.Sprintf("layer%d.0.", stage), min(stage, 2))
		for i := 1; b.weights.has(fmt.Sprintf("layer%d.%d.conv1.weight", stage, i)); i++ {
			x = b.block(x, fmt.Sprintf("layer%d.%d.", stage, i), 1)
		}
	}
	x = b.Mean(x, opkit.Attr("axis", []int{2, 3}))
	x = b.Linear(x, b.weight("fc.weight", classes, meta.Unknown), b.weight("fc.bias", classes), opkit.Attr("transpose_weight", true))
	if b.weights.err != nil {
		return nil, b.weights.err
	}
	return b.Build(ctx, x)
}

func (b resNet) block(x opkit.Value, at string, stride int) opkit.Value {
	strides := []int{stride, 1}
	if b.weights.has(at + "conv3.weight") { // a bottleneck
		strides = []int{1, stride, 1}
	}
	y := x
	for i, stride := range strides {
		if i > 0 {
			y = b.Relu(y)
		}
		y = b.conv(y, fmt.Sprint(at, "conv", i+1), fmt.Sprint(at, "bn", i+1), stride)
	}
	if b.weights.has(at + "downsample.0.weight") {
		x = b.conv(x, at+"downsample.0", at+"downsample.1", stride)
	}
	return b.Relu(b.Add(x, y))
}

// conv is a convolution and the batch norm after it. Build makes one step of them, and of the relu that follows.
func (b resNet) conv(x opkit.Value, name, norm string, stride int) opkit.Value {
	filter := b.weight(name+".weight", meta.Unknown, meta.Unknown, meta.Unknown, meta.Unknown)
	if b.weights.err != nil {
		return x
	}
	dims := filter.Meta().Dims
	perChannel := func(part string) opkit.Value { return b.weight(norm+part, dims[0]) }
	y := b.Conv2D(x, filter, opkit.Value{}, opkit.Attr("strides", stride), opkit.Attr("paddings", dims[2]/2))
	return b.BatchNorm(y, perChannel(".running_mean"), perChannel(".running_var"), perChannel(".weight"), perChannel(".bias"))
}

func (b resNet) weight(name string, dims ...int) opkit.Value {
	t := b.weights.read(name, dims)
	defer t.Release()
	return b.Constant(t)
}

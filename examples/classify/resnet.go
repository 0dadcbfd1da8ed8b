package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"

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
	x := b.TransferLayout(b.Input(inputName, attr.Float32, meta.Unknown, 3, meta.Unknown, meta.Unknown), attr.NHWC)
	// A maximum and relu commute, and after pooling relu has a quarter of the work.
	x = b.Relu(b.Pool2D(b.conv(x, "conv1", "bn1", 2), []int{3, 3}, "max", opkit.Attr("strides", 2), opkit.Attr("paddings", 1)))
	for stage := 1; stage <= 4; stage++ {
		x = b.block(x, fmt.Sprintf("layer%d.0.", stage), min(stage, 2))
		for i := 1; b.weights.has(fmt.Sprintf("layer%d.%d.conv1.weight", stage, i)); i++ {
			x = b.block(x, fmt.Sprintf("layer%d.%d.", stage, i), 1)
		}
	}
	x = b.Mean(x, opkit.Attr("axis", []int{1, 2}))
	x = b.Linear(x, b.constant(b.weights.read("fc.weight", classes, meta.Unknown)), b.constant(b.weights.read("fc.bias", classes)),
		opkit.Attr("transpose_weight", true))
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
	return b.AddRelu(x, y)
}

// conv is a convolution with the batch norm after it folded into its filter and bias.
func (b resNet) conv(x opkit.Value, name, norm string, stride int) opkit.Value {
	const epsilon = 1e-5
	filter, dims := b.weights.read(name+".weight", meta.Unknown, meta.Unknown, meta.Unknown, meta.Unknown)
	perChannel := func(part string) []float32 {
		values, _ := b.weights.read(norm+part, dims[0])
		return values
	}
	scale, bias, mean, variance := perChannel(".weight"), perChannel(".bias"), perChannel(".running_mean"), perChannel(".running_var")
	if b.weights.err != nil {
		return x
	}
	size := meta.Product(dims[1:])
	for channel := range bias {
		factor := float64(scale[channel]) / math.Sqrt(float64(variance[channel])+epsilon)
		bias[channel] -= float32(float64(mean[channel]) * factor)
		for i := channel * size; i < (channel+1)*size; i++ {
			filter[i] = float32(float64(filter[i]) * factor)
		}
	}
	return b.Conv2D(x, b.constant(filter, dims), b.constant(bias, dims[:1]), opkit.Attr("strides", stride), opkit.Attr("paddings", dims[2]/2))
}

func (b resNet) constant(values []float32, dims []int) opkit.Value {
	t, err := opkit.FromSlice(b.weights.rt, values, dims...)
	defer t.Release()
	b.weights.err = cmp.Or(b.weights.err, err)
	return b.Constant(t)
}

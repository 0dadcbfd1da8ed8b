package main

import (
	"context"
	"fmt"
	"io/fs"
	"math"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/weights"
	"github.com/opkit/opkit/meta"
)

const inputName = "images"

// resNet writes a ResNet as a Program. The weights say how deep and wide it is.
type resNet struct {
	*opkit.Builder
	weights *weights.Reader
}

// buildResNet returns the Program that turns [images, 3, height, width] into [images, classes] logits.
func buildResNet(ctx context.Context, rt *opkit.Runtime, files fs.FS, classes int) (*opkit.Program, error) {
	file, err := weights.Open(ctx, rt, files)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	b := resNet{rt.NewBuilder(), file}
	x := b.TransferLayout(b.Input(inputName, attr.Float32, meta.Unknown, 3, meta.Unknown, meta.Unknown), attr.NHWC)
	// A maximum and relu commute, and after pooling relu has a quarter of the work.
	x = b.Relu(b.Pool2D(b.conv(x, "conv1", "bn1", 2), []int{3, 3}, "max", opkit.Attr("strides", 2), opkit.Attr("paddings", 1)))
	for stage := 1; stage <= 4; stage++ {
		x = b.block(x, fmt.Sprintf("layer%d.0.", stage), min(stage, 2))
		for i := 1; file.Has(fmt.Sprintf("layer%d.%d.conv1.weight", stage, i)); i++ {
			x = b.block(x, fmt.Sprintf("layer%d.%d.", stage, i), 1)
		}
	}
	x = b.Mean(x, opkit.Attr("axis", []int{1, 2}))
	x = b.Linear(x, file.Constant(b.Builder, "fc.weight"), file.Constant(b.Builder, "fc.bias", classes), opkit.Attr("transpose_weight", true))
	return file.Build(b.Builder, x)
}

func (b resNet) block(x opkit.Value, at string, stride int) opkit.Value {
	strides := []int{stride, 1}
	if b.weights.Has(at + "conv3.weight") { // a bottleneck
		strides = []int{1, stride, 1}
	}
	y := x
	for i, stride := range strides {
		if i > 0 {
			y = b.Relu(y)
		}
		y = b.conv(y, fmt.Sprint(at, "conv", i+1), fmt.Sprint(at, "bn", i+1), stride)
	}
	if b.weights.Has(at + "downsample.0.weight") {
		x = b.conv(x, at+"downsample.0", at+"downsample.1", stride)
	}
	return b.AddRelu(x, y)
}

// conv is a convolution with the batch norm after it folded into its filter and bias.
func (b resNet) conv(x opkit.Value, name, norm string, stride int) opkit.Value {
	dims := b.weights.Shape(name+".weight", 4)
	filter, bias := b.weights.Load(name+".weight", dims...), b.weights.Load(norm+".bias", dims[0])
	defer filter.Release()
	defer bias.Release()
	scale := b.weights.Values(norm+".weight", dims[0])
	mean, variance := b.weights.Values(norm+".running_mean", dims[0]), b.weights.Values(norm+".running_var", dims[0])
	factor := func(channel int) float64 {
		const epsilon = 1e-5
		return float64(scale[channel]) / math.Sqrt(float64(variance[channel])+epsilon)
	}
	b.weights.Edit(bias, func(bias []float32) {
		for channel := range bias {
			bias[channel] -= float32(float64(mean[channel]) * factor(channel))
		}
	})
	b.weights.Edit(filter, func(filter []float32) {
		size := meta.Product(dims[1:])
		for channel := range dims[0] {
			taps, factor := filter[channel*size:][:size], factor(channel)
			for i := range taps {
				taps[i] = float32(float64(taps[i]) * factor)
			}
		}
	})
	return b.Conv2D(x, b.Constant(filter), b.Constant(bias), opkit.Attr("strides", stride), opkit.Attr("paddings", dims[2]/2))
}

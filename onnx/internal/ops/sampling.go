package ops

import (
	"slices"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/importer/compose"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/onnx/internal/lower"
)

func samplingOps() lower.Table {
	return lower.Table{
		"GridSample": gridSample, "com.microsoft:GridSample": gridSample,
		"AffineGrid": affineGrid, "RoiAlign": roiAlign, "DeformConv": deformConv,
	}
}

func gridSample(b *builder, n *node) {
	x, grid, mode := n.In(0), n.In(1), n.Choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic")
	if spatialAxes(n, x); mode == "linear" || mode == "cubic" {
		mode = "bi" + mode
	}
	dtype := n.DType(0)
	if dtype != n.DType(1) {
		dtype = attr.Float64
	}
	n.Return(compose.AsDType(b, b.GridSample(compose.AsDType(b, x, dtype), compose.AsDType(b, grid, dtype), opkit.Attr("mode", mode),
		opkit.Attr("padding_mode", n.Choice("padding_mode", "zeros", "border", "reflection")), opkit.Attr("align_corners", n.Bool("align_corners", false)),
	), n.DType(0)))
}

// stepsOnAxis is start + i·step for count values of i, along one axis of a tensor of the given rank.
func stepsOnAxis(b *builder, dtype attr.DataType, count int, start, step float64, axis, rank int) value {
	steps := b.Scale(b.Arange(0, count, opkit.Attr("dtype", attr.Float64)), step, opkit.Attr("bias", start))
	return onAxis(b, compose.AsDType(b, steps, dtype), axis, rank)
}

func affineGrid(b *builder, n *node) {
	theta, corners := n.In(0), n.Bool("align_corners", false)
	axes := n.Dim(1, 0) - 2
	if axes != 2 && axes != 3 {
		n.Invalid("size has %d values; want 4 or 5", axes+2)
	}
	n.Expect(compose.Ranked(n.DType(0), axes+2))
	size, dtype := n.ConstInts(1)[2:], atLeastFloat32(theta)
	// Each column of theta becomes [batch, 1..., axes].
	columns := b.Split(b.Unsqueeze(compose.AsDType(b, theta, dtype), compose.AxesBetween(1, axes+1)), slices.Repeat([]int{1}, axes+1), -1)
	grid := b.Squeeze(columns[axes], []int{-1})
	for i, length := range size {
		start, step := 1/float64(max(length, 1))-1, 2/float64(max(length, 1))
		if corners {
			start, step = -1, 2/float64(max(length-1, 1))
		}
		grid = b.Add(grid, b.Multiply(b.Squeeze(columns[axes-1-i], []int{-1}), stepsOnAxis(b, dtype, length, start, step, 1+i, axes+2)))
	}
	n.Return(compose.AsDType(b, grid, n.DType(0)))
}

func roiAlign(b *builder, n *node) {
	aligned := n.Choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel" && n.Version >= 16
	n.Return(b.RoiAlign(n.In(0), n.In(1), value{}, n.In(2),
		opkit.Attr("pooled_height", n.Int("output_height", 1)), opkit.Attr("pooled_width", n.Int("output_width", 1)),
		opkit.Attr("spatial_scale", n.Float("spatial_scale", 1)), opkit.Attr("sampling_ratio", n.Int("sampling_ratio", 0)),
		opkit.Attr("mode", n.Choice("mode", "avg", "max")), opkit.Attr("aligned", aligned),
	))
}

// deformConv samples the patches, and multiplies the filters by them.
func deformConv(b *builder, n *node) {
	dtype := atLeastFloat32(n.In(0))
	x, filters, offsets, bias, mask := compose.AsDType(b, n.In(0), dtype), n.In(1), n.In(2), n.Optional(3), n.Optional(4)
	w, groups, offsetGroups := filterWindow(n, x, filters), n.Int("group", 1), n.Int("offset_group", 1)
	n.Expect(compose.Ranked(n.DType(0), n.Rank(0)))
	waitForDims(n)
	dims, places, axes := n.Dims(0), n.Dims(2)[2:], len(w.taps)
	if groups < 1 || offsetGroups < 1 || dims[1]%offsetGroups != 0 {
		n.Invalid("group is %d and offset_group is %d; want divisors of the %d channels", groups, offsetGroups, dims[1])
	}
	images, taps, pixels := dims[0]*offsetGroups, meta.Product(w.taps), meta.Product(places)
	moves := b.Split(b.Reshape(compose.AsDType(b, offsets, dtype), []int{images, taps, axes, pixels}), slices.Repeat([]int{1}, axes), 2)
	coordinates := make([]value, axes)
	for i, length := range dims[2:] {
		if want := (length+w.before[i]+w.after[i]-w.extent(i))/w.strides[i] + 1; places[i] != want {
			n.Invalid("offset has %d places along spatial axis %d; want %d", places[i], i, want)
		}
		regular := b.Add(
			stepsOnAxis(b, dtype, w.taps[i], 0, float64(w.dilations[i]), i, 2*axes),
			stepsOnAxis(b, dtype, places[i], float64(-w.before[i]), float64(w.strides[i]), axes+i, 2*axes),
		)
		at := b.Add(b.Reshape(moves[i], slices.Concat([]int{images}, w.taps, places)), regular)
		at = b.Scale(at, 2/float64(length), opkit.Attr("bias", 1/float64(length)-1))
		coordinates[axes-1-i] = b.Reshape(at, slices.Concat([]int{images, taps * pixels}, slices.Repeat([]int{1}, axes)))
	}
	planes := b.Reshape(x, append([]int{images, dims[1] / offsetGroups}, dims[2:]...))
	patches := b.GridSample(planes, b.Concat(coordinates, opkit.Attr("axis", -1)), opkit.Attr("align_corners", false))
	if patches = b.Flatten(patches, 2, -1); given(mask) {
		patches = b.Multiply(patches, b.Reshape(compose.AsDType(b, mask, dtype), []int{images, 1, taps * pixels}))
	}
	count := n.Dim(1, 0)
	y := b.MatMul(b.Reshape(compose.AsDType(b, filters, dtype), []int{groups, count / groups, -1}), b.Reshape(patches, []int{dims[0], groups, -1, pixels}))
	if y = b.Reshape(y, append([]int{dims[0], count}, places...)); given(bias) {
		y = b.Add(y, onAxis(b, bias, 1, axes+2))
	}
	n.Return(compose.AsDType(b, y, n.DType(0)))
}

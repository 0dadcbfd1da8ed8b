package conv

import (
	"errors"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/backends/internal/gemm"
	"github.com/opkit/opkit/backends/internal/pace"
	"github.com/opkit/opkit/backends/internal/scratch"
	"github.com/opkit/opkit/kernelapi"
)

// A transposed convolution is a matrix product that gives an image of the input's size for each
// tap of each output channel. These are then added into the output, spread apart by the strides.

// TransposedKernel returns conv2d_transpose for planar float32 images.
func TransposedKernel(multiplier *gemm.Multiplier) kernelapi.Kernel {
	var buffers scratch.Objects[scratch.Floats]
	return kernelapi.Kernel{
		Op: "conv2d_transpose", DType: attr.Float32, Layout: attr.NCHW, Accept: acceptTransposed,
		Run: func(c *kernelapi.Call) error {
			if len(c.Out[0].Data) > 0 {
				buffer := buffers.Get()
				convolveTransposed(c, multiplier, buffer)
				buffers.Put(buffer)
			}
			return nil
		},
	}
}

func acceptTransposed(c *kernelapi.Call) error {
	in, filter := imagesOf(c, c.In[0]), c.In[1].Dims
	switch {
	case in.channels == 0:
		return errors.New("the images are empty")
	case float64(in.pixels())*float64(filter[2])*float64(filter[3]) > largestBand:
		return errors.New("the taps of one output channel take too much memory")
	}
	return nil
}

func convolveTransposed(c *kernelapi.Call, multiplier *gemm.Multiplier, buffer *scratch.Floats) {
	in, out, groups := imagesOf(c, c.In[0]), imagesOf(c, c.Out[0]), c.Attrs.Int("groups")
	down, across := convAxes(c)
	depth, perGroup, taps := in.channels/groups, out.channels/groups, down.taps*across.taps
	most := min(perGroup, max(1, bandLen/(taps*in.pixels())))
	for block := range in.count * groups {
		for first := 0; first < perGroup; first += most {
			pace.Check(c)
			channels, group := min(most, perGroup-first), block%groups
			s := spreading{down: down, across: across, tapImages: buffer.Take(channels * taps * in.pixels())}
			p := gemm.Product{M: channels * taps, N: in.pixels(), K: depth}
			p.A = gemm.Matrix{Data: floats(c.In[1])[(group*depth*perGroup+first)*taps:], Stride: perGroup * taps, Transposed: true}
			p.B, p.C = gemm.Dense(floats(c.In[0])[block*depth*p.N:], depth, p.N, false), gemm.Dense(s.tapImages, p.M, p.N, false)
			multiplier.Run(c, &p, kernelapi.Tensor{})
			if c.In[2].Present() {
				s.bias = floats(c.In[2])[group*perGroup+first:]
			}
			s.run(c, floats(c.Out[0])[(block*perGroup+first)*out.pixels():][:channels*out.pixels()])
		}
	}
}

// A spreading adds up the taps of some channels.
type spreading struct {
	down, across    axis
	tapImages, bias []float32
}

func (s *spreading) run(c *kernelapi.Call, out []float32) {
	width, height := s.across.places, s.down.places
	c.Parallel(len(out), pieceLen, func(lo, hi int) {
		meter := pace.Meter{Call: c}
		for row := lo / width; row*width < hi; row++ {
			channel, left := row/height, max(lo-row*width, 0)
			part := out[row*width+left : min((row+1)*width, hi)]
			if clear(part); s.bias != nil {
				for i := range part {
					part[i] = s.bias[channel]
				}
			}
			for tap := range s.down.taps {
				meter.Count(1)
				if at := row%height + s.down.before - tap*s.down.dilation; at >= 0 && at%s.down.stride == 0 && at/s.down.stride < s.down.size {
					s.addRow(&meter, part, left, (channel*s.down.taps+tap)*s.across.taps*s.down.size+at/s.down.stride)
				}
			}
		}
	})
}

// addRow adds one row of the image of each tap across, from the given row on, to part of an output row.
func (s *spreading) addRow(meter *pace.Meter, part []float32, left, row int) {
	a := s.across
	for tap := range a.taps {
		from := s.tapImages[(row+tap*s.down.size)*a.size:][:a.size]
		start := tap*a.dilation - a.before - left // where the row's first pixel lands
		first, end := gemm.CeilDiv(max(-start, 0), a.stride), min(a.size, gemm.CeilDiv(max(len(part)-start, 0), a.stride))
		for x := first; x < end; x++ {
			part[start+x*a.stride] += from[x]
		}
		meter.Count(max(end-first, 1))
	}
}

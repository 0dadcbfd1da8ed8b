package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/kovidgoyal/imaging"
)

// maxPixels is above any camera's, and keeps a small file from claiming all memory.
const maxPixels = 1 << 28

// preprocessing is how timm makes a tensor of an image.
type preprocessing struct {
	Size          [3]int  `json:"input_size"` // channels, height, width
	Kept          float64 `json:"crop_pct"`   // the share of the shorter side that the crop keeps
	Crop          string  `json:"crop_mode"`
	Interpolation string
	Mean, Std     [3]float32
}

func (p *preprocessing) check() error {
	switch side := p.Size[1]; {
	case p.Size != [3]int{3, side, side} || side < 1 || side > 4096:
		return fmt.Errorf("input_size is %v; want 3 channels and a square of up to 4096", p.Size)
	case p.Crop != "center" && p.Crop != "" || p.Kept < 0.25 || p.Kept > 1:
		return fmt.Errorf("crop_mode is %q and crop_pct is %v; want center, and 0.25 to 1", p.Crop, p.Kept)
	case p.Interpolation != "bicubic" && p.Interpolation != "bilinear":
		return fmt.Errorf("interpolation is %q; want bicubic or bilinear", p.Interpolation)
	case min(p.Std[0], p.Std[1], p.Std[2]) <= 0:
		return fmt.Errorf("std is %v; want three numbers above 0", p.Std)
	}
	return nil
}

// decodeImage returns the picture as a viewer shows it: upright, in sRGB, and on
// white where it is transparent. It tells warn of metadata that it had to ignore.
func decodeImage(data []byte, warn func(error)) (image.Image, error) {
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if errors.Is(err, image.ErrFormat) {
		return nil, errors.New("it is not a JPEG, PNG or .npy file")
	} else if err == nil && (size.Width < 1 || size.Height < 1 || size.Width > maxPixels/size.Height) {
		return nil, fmt.Errorf("it has %d by %d pixels; want 1 to %d in all", size.Width, size.Height, maxPixels)
	}
	decode := func(colors imaging.ColorSpaceType, upright bool) (image.Image, error) {
		return imaging.Decode(bytes.NewReader(data), imaging.Backends(imaging.GO_IMAGE), imaging.Background(color.White),
			imaging.ColorSpace(colors), imaging.AutoOrientation(upright))
	}
	picture, err := decode(imaging.SRGB_COLORSPACE, true)
	if err == nil {
		return picture, nil
	}
	for _, upright := range []bool{true, false} {
		if picture, again := decode(imaging.NO_CHANGE_OF_COLORSPACE, upright); again == nil {
			warn(err)
			return picture, nil
		}
	}
	return nil, fmt.Errorf("the image is damaged: %w", err)
}

// apply scales the picture, crops its middle, and returns it as [3, side, side].
func (p *preprocessing) apply(picture image.Image) []float32 {
	// Scaling all of a long strip would take far more memory than its middle needs.
	const longestRatio = 16
	size := picture.Bounds().Size()
	if limit := longestRatio * min(size.X, size.Y); max(size.X, size.Y) > limit {
		picture = imaging.CropCenter(picture, min(size.X, limit), min(size.Y, limit))
		size = picture.Bounds().Size()
	}
	filter, side := imaging.CatmullRom, p.Size[1]
	if p.Interpolation == "bilinear" {
		filter = imaging.Linear
	}
	size = size.Mul(int(float64(side) / p.Kept)).Div(min(size.X, size.Y))
	scaled := imaging.Clone(imaging.Resize(picture, size.X, size.Y, filter))
	margin := func(length int) int { return int(math.RoundToEven(float64(length-side) / 2)) }
	left, top := margin(size.X), margin(size.Y)

	values := make([]float32, 0, 3*side*side)
	for channel := range 3 {
		for y := range side {
			for x := range side {
				level := float32(scaled.Pix[scaled.PixOffset(left+x, top+y)+channel]) / 255
				values = append(values, (level-p.Mean[channel])/p.Std[channel])
			}
		}
	}
	return values
}

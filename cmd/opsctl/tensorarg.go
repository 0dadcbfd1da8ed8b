package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/tensorio"
)

// tensorArg is a tensor on the command line: a file, a literal or a description.
type tensorArg struct {
	path, member string
	literal      *attr.Literal
	meta         meta.Tensor // of a file, only the layout
}

func parseTensor(text string) (t tensorArg, err error) {
	t.meta.Layout = attr.NCHW
	if at := strings.LastIndexByte(text, '@'); at >= 0 && !exists(text) {
		layout, err := attr.ParseLayout(text[at+1:])
		switch {
		case err == nil && layout != attr.AnyLayout:
			text, t.meta.Layout = text[:at], layout
		case err == nil:
			return t, fmt.Errorf("a tensor cannot have the layout %v; want one such as NCHW or NHWC", layout)
		case strings.HasSuffix(text[:at], "]") || exists(text[:at]) || new(tensorArg).parseInline(text[:at]) == nil:
			return t, err
		}
	}
	if text == "" {
		return t, errors.New("no tensor is given; want a file, a literal such as [1,2], or a description such as float32[2,3]")
	}
	if err = t.parseInline(text); err == nil {
		return t, nil
	}
	t.path, t.member = splitMember(text)
	if !exists(t.path) && meantInline(text) {
		return t, err
	}
	return t, nil
}

func (t *tensorArg) parseInline(text string) error {
	if at := strings.IndexAny(text, ":["); at > 0 && text[at] == '[' {
		dtype, err := attr.ParseDataType(text[:at])
		if err != nil {
			return err
		}
		dims, err := attr.ParseIntArray(text[at:])
		t.meta.DType, t.meta.Dims = dtype, dims.Values
		return err
	}
	literal, err := attr.ParseLiteral(text)
	if err == nil {
		t.literal, t.meta.DType, t.meta.Dims = &literal, literal.Type, literal.Dims
	}
	return err
}

// meantInline tells a mistyped literal or description from a missing file.
func meantInline(text string) bool {
	at := strings.IndexAny(text, ":[")
	if at < 0 {
		_, notNumbers := attr.Parse(attr.KindScalars, text)
		return notNumbers == nil
	}
	_, notDType := attr.ParseDataType(text[:at])
	return at == 0 || notDType == nil || strings.HasSuffix(text, "]")
}

// splitMember cuts FILE:NAME. Both may hold colons, so the file decides.
func splitMember(text string) (path, member string) {
	if exists(text) {
		return text, ""
	}
	path = text
	for at := len(text) - 1; at > 1; at-- { // a colon at 1 follows a drive letter
		if text[at] == ':' {
			if path, member = text[:at], text[at+1:]; exists(path) {
				break
			}
		}
	}
	return path, member
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (t *tensorArg) looksLikeFile() bool {
	lower := strings.ToLower(t.path)
	return exists(t.path) || strings.Contains(lower, ".np") || strings.Contains(lower, ".safetensors")
}

func (t *tensorArg) isDescription() bool { return t.path == "" && t.literal == nil }

// describe reads no more of a file than its header.
func (t *tensorArg) describe() (meta.Tensor, error) {
	if t.path == "" {
		return t.meta, nil
	}
	file, err := tensorio.Open(t.path)
	if err != nil {
		return meta.Tensor{}, err
	}
	defer file.Close()
	info, err := file.Stat(t.member)
	return meta.Tensor{DType: info.DType, Dims: info.Shape, Layout: t.meta.Layout}, err
}

// load makes the tensor. A description's integers are indices below
// indexLimit, or if that is 0, small and positive.
func (t *tensorArg) load(rt *opkit.Runtime, random *rand.Rand, indexLimit int) (*opkit.Tensor, error) {
	if t.path == "" {
		return rt.NewTensor(t.meta, func(data []byte) error {
			if t.literal != nil {
				copy(data, t.literal.Data)
			} else {
				fillRandom(data, t.meta.DType, random, indexLimit)
			}
			return nil
		})
	}
	file, err := tensorio.Open(t.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	loaded, err := file.Load(rt, t.member)
	if err != nil {
		return nil, err
	}
	return loaded, loaded.SetLayout(t.meta.Layout)
}

func fillRandom(data []byte, dtype attr.DataType, random *rand.Rand, indexLimit int) {
	// Floats lie in [-1, 1).
	single := func() float32 { return 2*random.Float32() - 1 }
	switch dtype {
	case attr.Float32, attr.Complex64:
		fill(data, single)
	case attr.Float64, attr.Complex128:
		fill(data, func() float64 { return 2*random.Float64() - 1 })
	case attr.Float16:
		fill(data, func() attr.F16 { return attr.NewF16(single()) })
	case attr.BFloat16:
		fill(data, func() attr.BF16 { return attr.NewBF16(single()) })
	case attr.Bool:
		fill(data, func() bool { return random.IntN(2) == 1 })
	default:
		size := dtype.Size()
		lowest, count := 1, 100
		if indexLimit > 0 {
			lowest, count = 0, min(indexLimit, 1<<(8*size-2))
		}
		for at := 0; at < len(data); at += size {
			copy(data[at:at+size], attr.Bytes([]int64{int64(lowest + random.IntN(count))}))
		}
	}
}

func fill[T attr.Element](data []byte, next func() T) {
	elements := attr.Elements[T](data)
	for i := range elements {
		elements[i] = next()
	}
}

// Package onnx loads ONNX models as Programs.
//
//	program, err := onnx.Load(ctx, rt, os.DirFS("minilm"), "model.onnx")
//	...
//	outputs, err := program.Run(ctx, opkit.Input("input_ids", ids), opkit.Input("attention_mask", mask))
//
// The Program's inputs and outputs have the names and the order that the file
// gives them. An input that has an initializer is treated as a constant.
// docs/onnx.md lists the ops that are supported, and the limits on a file.
package onnx

import (
	"bytes"
	"context"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/onnx/internal/lower"
	"github.com/opkit/opkit/onnx/internal/model"
	"github.com/opkit/opkit/onnx/internal/ops"
)

// Load reads the named model, and copies its weights into rt's memory. External
// data must lie in the model's folder, or below it. Links are followed as far as
// fsys follows them. The files are closed when Load returns.
//
// A model that is valid but cannot run gives an *UnsupportedError.
func Load(ctx context.Context, rt *opkit.Runtime, fsys fs.FS, name string) (*opkit.Program, error) {
	return inFS(fsys, name).load(ctx, rt)
}

// LoadFile is Load for a path. A link to external data must stay within the
// model's folder or, if the model is a link too, within the folder of its
// target. That is how a Hugging Face cache is laid out.
func LoadFile(ctx context.Context, rt *opkit.Runtime, path string) (*opkit.Program, error) {
	return atPath(path).load(ctx, rt)
}

// LoadBytes is Load for a model with no external data. It does not keep data.
func LoadBytes(ctx context.Context, rt *opkit.Runtime, data []byte) (*opkit.Program, error) {
	return source{"the model", func() (*model.Model, error) { return model.Decode(bytes.NewReader(data)) }}.load(ctx, rt)
}

// source is where a model comes from.
type source struct {
	name   string // for errors
	decode func() (*model.Model, error)
}

func inFS(fsys fs.FS, name string) source {
	return source{name, func() (*model.Model, error) {
		if fsys == nil {
			return nil, importer.ErrNilFS
		}
		return model.Open(fsys, name)
	}}
}

func atPath(path string) source {
	return source{path, func() (*model.Model, error) { return model.Open(folder{path}, filepath.Base(path)) }}
}

func (s source) load(ctx context.Context, rt *opkit.Runtime) (*opkit.Program, error) {
	program, d, err := s.lower(ctx, rt)
	if err == nil && program == nil {
		return nil, &UnsupportedError{Model: s.name, Unsupported: d.Unsupported}
	}
	return program, err
}

var table = sync.OnceValue(ops.Table)

func (s source) lower(ctx context.Context, rt *opkit.Runtime) (*opkit.Program, Description, error) {
	if err := importer.CheckRuntime(ctx, rt); err != nil {
		return nil, Description{}, err
	}
	m, err := s.decode()
	if err != nil {
		return nil, Description{}, importer.Blame(s.name, err)
	}
	defer m.Close()
	program, d, err := lower.Model(ctx, rt, m, table())
	if err != nil {
		return nil, Description{}, importer.Blame(s.name, err)
	}
	return program, d, nil
}

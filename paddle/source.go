package paddle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/internal/importer"
	"github.com/opkit/opkit/paddle/internal/lower"
	"github.com/opkit/opkit/paddle/internal/ops"
	"github.com/opkit/opkit/paddle/internal/pir"
)

// source is where a model comes from.
type source struct{ program, parameters file }

type file struct {
	name string // for errors
	open func(*modelfile.Opened) (modelfile.Source, error)
}

func inMemory(name string, data []byte) file {
	return file{name, func(*modelfile.Opened) (modelfile.Source, error) { return bytes.NewReader(data), nil }}
}

// inFS has errors put folder before the names.
func inFS(fsys fs.FS, folder, program string) source {
	named := func(name string) file {
		return file{folder + name, func(opened *modelfile.Opened) (modelfile.Source, error) {
			if fsys == nil {
				return nil, importer.ErrNilFS
			}
			return opened.Open(fsys, name)
		}}
	}
	return source{named(program), named(strings.TrimSuffix(program, path.Ext(program)) + ".pdiparams")}
}

func atPath(path string) source {
	folder, name := filepath.Split(path)
	return inFS(os.DirFS(folder+"."), folder, cmp.Or(name, "."))
}

func (f file) blame(err error) error {
	if _, ok := errors.AsType[pir.OtherFormat](err); ok {
		return modelfile.Unsupportedf(printable.Line(f.name, modelfile.PathLimit), "%w", err)
	}
	return importer.Blame(f.name, err)
}

func (s source) load(ctx context.Context, rt *opkit.Runtime) (*opkit.Program, error) {
	program, d, err := s.lower(ctx, rt)
	if err == nil && program == nil {
		return nil, &UnsupportedError{Model: s.program.name, Unsupported: d.Unsupported}
	}
	return program, err
}

func (s source) describe(ctx context.Context, rt *opkit.Runtime) (Description, error) {
	program, d, err := s.lower(ctx, rt)
	program.Close()
	return d, err
}

var table = sync.OnceValue(ops.Table)

func (s source) lower(ctx context.Context, rt *opkit.Runtime) (*opkit.Program, Description, error) {
	if err := importer.CheckRuntime(ctx, rt); err != nil {
		return nil, Description{}, err
	}
	var opened modelfile.Opened
	defer opened.Close()
	p, err := s.decode(&opened)
	if err != nil {
		return nil, Description{}, err
	}
	program, d, err := lower.Program(ctx, rt, p, table())
	if err != nil {
		return nil, Description{}, s.program.blame(err)
	}
	return program, d, nil
}

func (s source) decode(opened *modelfile.Opened) (p *pir.Program, err error) {
	text, err := s.program.open(opened)
	if err == nil {
		p, err = pir.Decode(text)
	}
	if err != nil {
		return nil, s.program.blame(err)
	} else if len(p.Parameters) == 0 {
		return p, nil // and Paddle wrote no second file
	}
	weights, err := s.parameters.open(opened)
	if err == nil {
		err = p.FindParameters(weights)
	}
	if err != nil {
		return nil, s.parameters.blame(err)
	}
	return p, nil
}

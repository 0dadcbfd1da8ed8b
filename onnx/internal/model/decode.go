package model

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/opkit/opkit/internal/format/modelfile"
	"github.com/opkit/opkit/meta"
)

// Open decodes the named file. Its external data lies in the same folder, or below.
func Open(fsys fs.FS, name string) (*Model, error) {
	files := &files{fsys: fsys, folder: path.Dir(name)}
	src, err := files.open(name)
	if err != nil {
		return nil, err
	}
	return decode(src, files)
}

// Decode is Open for a model that has no folder, and so no external data.
func Decode(src Source) (*Model, error) { return decode(src, &files{}) }

// DecodeTensor decodes a file that holds one tensor.
func DecodeTensor(src Source) (*Tensor, error) {
	d := decoder{reader: reader{src: src}, files: &files{}}
	t := d.tensor(wholeFile(src))
	return t, d.err
}

// decoder has a method for each message of onnx.proto, whose field numbers it uses.
type decoder struct {
	reader
	files       *files
	depth       int
	sparseBytes int
}

// messageCost is about what a node, an attribute or a tensor takes on the heap.
const messageCost = 256

func decode(src Source, files *files) (*Model, error) {
	d := decoder{reader: reader{src: src}, files: files}
	if modelfile.IsLFSPointer(src) {
		d.fail(modelfile.ErrLFS)
	}
	m := d.model(wholeFile(src))
	switch {
	case src.Size() == 0:
		d.fail(errors.New("it is empty"))
	case m.Graph == nil:
		d.fail(fmt.Errorf("it has no graph: %w", errCutShort))
	case len(m.Opsets) == 0:
		d.fail(fmt.Errorf("it names no opset: %w", errCutShort))
	default:
		d.fail(m.Graph.checkClosed())
	}
	if d.err != nil {
		files.close()
		return nil, d.err
	}
	return m, nil
}

func (d *decoder) model(message field) *Model {
	m := &Model{Opsets: Opsets{}, Functions: map[FunctionID]*Function{}, files: d.files}
	var version string
	for f := range d.fields(message) {
		switch f.number {
		case 2:
			m.Producer = d.string(f)
		case 3:
			version = d.string(f)
		case 7:
			m.Graph = d.graph(f)
		case 8:
			d.opset(f, m.Opsets)
		case 25:
			id, function := d.function(f)
			m.Functions[id] = function
		}
	}
	if m.Producer != "" && version != "" {
		m.Producer += " " + version
	}
	return m
}

func (d *decoder) opset(message field, into Opsets) {
	var domain string
	var version int
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			domain = d.domain(f)
		case 2:
			version = d.int(f)
		}
	}
	into[domain] = version
}

func (d *decoder) domain(f field) string {
	if name := d.string(f); name != "ai.onnx" {
		return name
	}
	return ""
}

func (d *decoder) graph(message field) *Graph {
	g := &Graph{}
	d.spend(messageCost)
	if d.depth++; d.depth > MaxDepth {
		d.fail(fmt.Errorf("its graphs nest past the limit of %d deep", MaxDepth))
	}
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			g.Nodes = append(g.Nodes, d.node(f))
		case 5:
			g.Initializers = append(g.Initializers, d.tensor(f))
		case 11:
			g.Inputs = append(g.Inputs, d.port(f))
		case 12:
			g.Outputs = append(g.Outputs, d.port(f))
		case 15:
			g.Initializers = append(g.Initializers, d.sparseTensor(f))
		}
	}
	if d.depth--; d.err == nil {
		d.err = g.sort()
	}
	return g
}

func (d *decoder) function(message field) (id FunctionID, fn *Function) {
	body := &Graph{}
	fn = &Function{Body: body, Opsets: Opsets{}}
	d.spend(2 * messageCost)
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			id.Type = d.string(f)
		case 4:
			d.spend(messageCost)
			body.Inputs = append(body.Inputs, Port{Name: d.string(f)})
		case 5:
			d.spend(messageCost)
			body.Outputs = append(body.Outputs, Port{Name: d.string(f)})
		case 7:
			body.Nodes = append(body.Nodes, d.node(f))
		case 9:
			d.opset(f, fn.Opsets)
		case 10:
			id.Domain = d.domain(f)
		case 11:
			fn.Defaults = append(fn.Defaults, d.attribute(f))
		case 13:
			id.Overload = d.string(f)
		}
	}
	if d.err != nil {
		return id, fn
	}
	if err := cmp.Or(body.sort(), body.checkClosed()); err != nil {
		d.fail(fmt.Errorf("function %s: %w", modelfile.Quote(id.Type), err))
	}
	return id, fn
}

func (d *decoder) node(message field) *Node {
	n := &Node{}
	d.spend(messageCost)
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			n.Inputs = append(n.Inputs, d.string(f))
		case 2:
			n.Outputs = append(n.Outputs, d.string(f))
		case 3:
			n.Name = d.string(f)
		case 4:
			n.Op.Type = d.string(f)
		case 5:
			n.Attributes = append(n.Attributes, d.attribute(f))
		case 7:
			n.Op.Domain = d.domain(f)
		case 8:
			n.Op.Overload = d.string(f)
		}
	}
	if n.Op.Type == "" {
		d.fail(fmt.Errorf("the node at byte %d names no op", message.start))
	}
	return n
}

func (d *decoder) attribute(message field) *Attribute {
	a := &Attribute{}
	d.spend(messageCost)
	var found AttributeKind // for old files, which do not declare it
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			a.Name = d.string(f)
		case 2:
			a.Floats, found = d.appendFloats(nil, f), KindFloat
		case 3:
			a.Ints, found = []int{d.int(f)}, KindInt
		case 4:
			a.Strings, found = []string{d.string(f)}, KindString
		case 5:
			a.Tensor, found = d.tensor(f), KindTensor
		case 6:
			a.Graph, found = d.graph(f), KindGraph
		case 7:
			a.Floats, found = d.appendFloats(a.Floats, f), KindFloats
		case 8:
			a.Ints, found = d.appendInts(a.Ints, f), KindInts
		case 9:
			a.Strings, found = append(a.Strings, d.string(f)), KindStrings
		case 14:
			a.Type, found = &Type{}, KindType
			d.valueType(f, a.Type)
		case 20:
			a.Kind = AttributeKind(d.int(f))
		case 21:
			a.Reference = d.string(f)
		case 22:
			a.Tensor, found = d.sparseTensor(f), KindTensor
		}
	}
	if a.Kind = cmp.Or(a.Kind, found); a.Kind == kindSparse {
		a.Kind = KindTensor
	}
	if a.Reference == "" && !a.complete() {
		d.fail(fmt.Errorf("attribute %s should hold %v, and does not", modelfile.Quote(a.Name), a.Kind))
	}
	return a
}

// complete restores the zero that a writer may leave out, and reports whether a has its value.
func (a *Attribute) complete() bool {
	switch a.Kind {
	case KindFloat:
		a.Floats = append(a.Floats, 0)[:1]
	case KindInt:
		a.Ints = append(a.Ints, 0)[:1]
	case KindString:
		a.Strings = append(a.Strings, "")[:1]
	case KindTensor:
		return a.Tensor != nil
	case KindGraph:
		return a.Graph != nil
	case KindType:
		return a.Type != nil
	}
	return true
}

func (d *decoder) port(message field) (p Port) {
	d.spend(messageCost)
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			p.Name = d.string(f)
		case 2:
			d.valueType(f, &p.Type)
		}
	}
	return p
}

var containers = map[int]string{4: "sequence", 5: "map", 7: "opaque type", 8: "sparse tensor", 9: "optional"}

func (d *decoder) valueType(message field, t *Type) {
	for f := range d.fields(message) {
		container, contains := containers[int(f.number)]
		if f.number == 1 {
			d.tensorType(f, t)
		} else if contains {
			t.Containers = append(t.Containers, container)
		}
		if len(t.Containers) > MaxDepth {
			d.fail(fmt.Errorf("a type nests past the limit of %d deep", MaxDepth))
		}
		if container == "sequence" || container == "optional" {
			for inner := range d.fields(f) {
				if inner.number == 1 {
					d.valueType(inner, t)
				}
			}
		}
	}
}

func (d *decoder) tensorType(message field, t *Type) {
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			t.Element = Element(d.int(f))
		case 2:
			t.HasShape = true
			for dim := range d.fields(f) {
				if dim.number == 1 {
					d.dim(dim, t)
				}
			}
		}
	}
}

func (d *decoder) dim(message field, t *Type) {
	size, name := meta.Unknown, ""
	d.spend(48)
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			size = max(d.int(f), meta.Unknown)
		case 2:
			name = d.string(f)
		}
	}
	t.Dims, t.DimNames = append(t.Dims, size), append(t.DimNames, name)
}

package wire

import (
	"fmt"
	"maps"
	"slices"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// EncodeDescription converts d, which is valid.
func EncodeDescription(d engine.Description) (*pb.DescribeResponse, error) {
	ops, err := tryEach(d.Ops, encodeOp)
	kernels := each(d.Kernels, encodeKernel)
	later := slices.IndexFunc(d.Kernels, func(k engine.Kernel) bool { return d.IsLater(&k) })
	if later < 0 {
		later = len(kernels)
	}
	return &pb.DescribeResponse{
		Name: d.Name, Version: validText(d.Version), Priority: int64(d.Priority), Features: d.Features, Ops: ops,
		Kernels: kernels[:later], LaterKernels: kernels[later:], Compiles: d.Compiles,
	}, err
}

func encodeKernel(k engine.Kernel) *pb.Kernel {
	return &pb.Kernel{
		Op: k.Op, Dtype: pb.DataType(k.DType), Layout: pb.Layout(k.Layout), MinWork: int64(k.MinWork),
		Declines: k.Declines, Packs: k.Packs, Attrs: k.Attrs, AnyAttrs: k.AnyAttrs, Extensions: k.Extensions,
		Features: k.Features, Precision: pb.DataType(k.Precision), BatchOnly: k.BatchOnly,
	}
}

func decodeKernel(m *pb.Kernel) engine.Kernel {
	return engine.Kernel{
		Op: m.GetOp(), DType: narrow[attr.DataType](m.GetDtype()), Layout: narrow[attr.Layout](m.GetLayout()), MinWork: int(m.GetMinWork()),
		Declines: m.GetDeclines(), Packs: m.GetPacks(), Attrs: m.GetAttrs(), AnyAttrs: m.GetAnyAttrs(), Extensions: m.GetExtensions(),
		Features: m.GetFeatures(), Precision: narrow[attr.DataType](m.GetPrecision()), BatchOnly: m.GetBatchOnly(),
	}
}

// Inferrer stands in for the functions of a plugin's ops.
type Inferrer interface {
	Infer(*meta.Call) error
	Work(*meta.Call) int
}

// DecodeDescription converts and validates m.
func DecodeDescription(m *pb.DescribeResponse, inferrer Inferrer) (engine.Description, error) {
	ops, err := tryEach(m.GetOps(), func(m *pb.Op) (kernelapi.CustomOp, error) {
		op, err := decodeOp(m, inferrer)
		if err != nil {
			err = fmt.Errorf("op %s: %w", Plain(m.GetName()), err)
		}
		return op, err
	})
	if err != nil {
		return engine.Description{}, err
	}
	d := engine.Description{
		Name: m.GetName(), Version: Plain(m.GetVersion()), Priority: int(m.GetPriority()), Features: m.GetFeatures(), Ops: ops,
		Kernels: each(slices.Concat(m.GetKernels(), m.GetLaterKernels()), decodeKernel), Compiles: m.GetCompiles(),
	}
	for i := range d.Kernels {
		k, sentAsLater := &d.Kernels[i], i >= len(m.GetKernels())
		standard, later := d.Origin(k.Op)
		k.Standard = standard && (sentAsLater || !later)
		switch {
		case sentAsLater && (k.DType.Size() == 0 || !k.Layout.Valid()):
			k.Withdrawn = "its dtype or layout is newer than this host"
		case sentAsLater && k.Precision != 0 && k.Precision != attr.BFloat16:
			k.Withdrawn = "its precision is newer than this host"
		case !sentAsLater && k.BatchOnly:
			return d, fmt.Errorf("a kernel for %s serves only within a batch, and so belongs in later_kernels", Plain(k.Op))
		case !sentAsLater && k.Variant() != "":
			return d, fmt.Errorf("a kernel for %s has features or a precision, and so belongs in later_kernels", Plain(k.Op))
		}
	}
	return d, d.Validate()
}

func encodeOp(op kernelapi.CustomOp) (*pb.Op, error) {
	attrs, err := tryEach(op.Attrs, encodeAttrSpec)
	if err != nil {
		return nil, op.Blame("", err)
	}
	cases, err := tryEach(op.Cases, encodeCase)
	if err != nil {
		return nil, op.Blame("", err)
	}
	return &pb.Op{
		Name: op.Name, Doc: validText(op.Doc), Example: validText(op.Example), Attrs: attrs, Cases: cases,
		Inputs: each(op.Inputs, func(in meta.Input) *pb.Op_Input {
			return &pb.Op_Input{
				Name: in.Name, Doc: validText(in.Doc), Optional: in.Optional, List: in.List,
				MetaOnly: in.MetaOnly, Promote: in.Promote, KeepsAxes: in.KeepsAxes,
			}
		}),
		Outputs: each(op.Outputs, func(out meta.Output) *pb.Op_Output {
			return &pb.Op_Output{Name: out.Name, Doc: validText(out.Doc), List: out.List}
		}),
		Dtypes:    each(op.DTypes.List(), func(d attr.DataType) pb.DataType { return pb.DataType(d) }),
		DtypeFrom: op.DTypeFrom, LayoutFrom: op.LayoutFrom, EstimatesWork: op.Work != nil, Exact: op.Exact,
		Bound:       &pb.Op_Bound{Epsilons: op.Bound.Epsilons, PerTerm: op.Bound.PerTerm, Of: pb.Op_Bound_Magnitude(op.Bound.Of)},
		Elementwise: op.Elementwise, InPlace: op.InPlace, View: op.View, Random: op.Random, KeepsAxes: op.KeepsAxes,
	}, nil
}

func decodeOp(m *pb.Op, inferrer Inferrer) (op kernelapi.CustomOp, err error) {
	bound := m.GetBound()
	op.Op = meta.Op{
		Name: m.GetName(), Doc: Plain(m.GetDoc()), Example: Plain(m.GetExample()),
		Inputs: each(m.GetInputs(), func(in *pb.Op_Input) meta.Input {
			return meta.Input{
				Name: in.GetName(), Doc: Plain(in.GetDoc()), Optional: in.GetOptional(), List: in.GetList(),
				MetaOnly: in.GetMetaOnly(), Promote: in.GetPromote(), KeepsAxes: in.GetKeepsAxes(),
			}
		}),
		Outputs: each(m.GetOutputs(), func(out *pb.Op_Output) meta.Output {
			return meta.Output{Name: out.GetName(), Doc: Plain(out.GetDoc()), List: out.GetList()}
		}),
		DTypeFrom: m.GetDtypeFrom(), LayoutFrom: m.GetLayoutFrom(), Infer: inferrer.Infer, Exact: m.GetExact(),
		Bound:       meta.Bound{Epsilons: bound.GetEpsilons(), PerTerm: bound.GetPerTerm(), Of: narrow[meta.Magnitude](bound.GetOf())},
		Elementwise: m.GetElementwise(), InPlace: m.GetInPlace(), View: m.GetView(), Random: m.GetRandom(), KeepsAxes: m.GetKeepsAxes(),
	}
	if m.GetEstimatesWork() {
		op.Work = inferrer.Work
	}
	for _, number := range m.GetDtypes() {
		dtype := narrow[attr.DataType](number)
		if dtype.Size() == 0 {
			return op, fmt.Errorf("%v is not a type of element", dtype)
		}
		op.DTypes |= meta.SetOf(dtype)
	}
	if op.Attrs, err = tryEach(m.GetAttrs(), decodeAttrSpec); err != nil {
		return op, err
	}
	op.Cases, err = tryEach(m.GetCases(), decodeCase)
	return op, err
}

func encodeAttrSpec(a meta.Attr) (m *pb.Op_Attr, err error) {
	m = &pb.Op_Attr{
		Name: a.Name, Doc: validText(a.Doc), Kind: pb.AttributeKind(a.Kind), Choices: each(a.Choices, validText), Positional: a.Positional,
	}
	if a.Default.Kind() != attr.KindNone {
		m.DefaultValue, err = EncodeAttribute(a.Default)
	}
	return m, err
}

func decodeAttrSpec(m *pb.Op_Attr) (meta.Attr, error) {
	value, err := DecodeAttribute(m.GetDefaultValue())
	return meta.Attr{
		Name: m.GetName(), Doc: Plain(m.GetDoc()), Kind: narrow[attr.Kind](m.GetKind()), Default: value,
		Choices: each(m.GetChoices(), Plain), Positional: m.GetPositional(),
	}, err
}

func encodeCase(c kernelapi.Case) (*pb.Case, error) {
	attrs, err := tryEach(slices.Sorted(maps.Keys(c.Attrs)), func(name string) (*pb.NamedAttribute, error) {
		return encodeNamed(meta.NamedAttr{Name: validText(name), Value: c.Attrs[name]})
	})
	return &pb.Case{
		Name: validText(c.Name), Inputs: each(c.In, encodeLiteral), Attrs: attrs, Want: each(c.Want, encodeLiteral),
		AbsTolerance: c.AbsTolerance, RelTolerance: c.RelTolerance,
	}, err
}

func decodeCase(m *pb.Case) (c kernelapi.Case, err error) {
	c = kernelapi.Case{Name: Plain(m.GetName()), AbsTolerance: m.GetAbsTolerance(), RelTolerance: m.GetRelTolerance()}
	c.In, err = tryEach(m.GetInputs(), func(t *pb.Tensor) (kernelapi.Tensor, error) {
		if t.GetDtype() == pb.DataType_DATA_TYPE_UNSPECIFIED {
			return kernelapi.Tensor{}, nil
		}
		return decodeLiteral(t)
	})
	if err != nil {
		return c, err
	}
	if c.Want, err = tryEach(m.GetWant(), decodeLiteral); err != nil {
		return c, err
	}
	attrs, err := tryEach(m.GetAttrs(), decodeNamed)
	if len(attrs) > 0 {
		c.Attrs = attr.Map{}
	}
	for _, a := range attrs {
		c.Attrs[a.Name] = a.Value
	}
	return c, err
}

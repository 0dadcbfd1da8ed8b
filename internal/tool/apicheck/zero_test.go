package apicheck

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/embedder"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/kerneltest"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/p2p"
	"github.com/opkit/opkit/tensorio"
	"github.com/opkit/opkit/tokenizer"
)

// callWithZeros calls f with zero values for all its arguments, and then with
// the given values for those of their types.
func callWithZeros(t *testing.T, name string, f reflect.Value, given ...any) {
	t.Helper()
	for _, given := range [][]any{nil, given} {
		var args []reflect.Value
		for parameter := range f.Type().Ins() {
			arg := reflect.Zero(parameter)
			for _, value := range given {
				if reflect.TypeOf(value).AssignableTo(parameter) && parameter != reflect.TypeFor[any]() {
					arg = reflect.ValueOf(value)
				}
			}
			args = append(args, arg)
		}
		if f.Type().IsVariadic() {
			args = args[:len(args)-1]
		}
		func() {
			defer func() {
				if p := recover(); p != nil {
					t.Errorf("%s%v panics: %v", name, args, p)
				}
			}()
			f.Call(args)
		}()
	}
}

func callMethods(t *testing.T, receiver func() any) {
	t.Helper()
	kind := reflect.TypeOf(receiver())
	for method := range kind.Methods() {
		callWithZeros(t, kind.String()+"."+method.Name, reflect.ValueOf(receiver()).Method(method.Index), t.Context())
	}
}

func open(t *testing.T, options ...opkit.Option) *opkit.Runtime {
	t.Helper()
	rt, err := opkit.Open(t.Context(), append(options, opkit.WithBackendFolders())...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rt.Close() })
	return rt
}

// A caller that overlooks an error holds a nil one of these.
func TestMethodsOfNilAndZeroHandles(t *testing.T) {
	for _, kind := range []reflect.Type{
		reflect.TypeFor[opkit.Runtime](), reflect.TypeFor[opkit.Tensor](), reflect.TypeFor[opkit.Program](),
		reflect.TypeFor[tensorio.File](), reflect.TypeFor[embedder.Model](),
		reflect.TypeFor[embedder.Classifier](), reflect.TypeFor[embedder.Tagger](), reflect.TypeFor[tokenizer.Tokenizer](),
	} {
		callMethods(t, reflect.Zero(reflect.PointerTo(kind)).Interface)
		callMethods(t, func() any { return reflect.New(kind).Interface() })
	}
}

func TestMethodsOfZeroValues(t *testing.T) {
	for _, value := range []any{
		opkit.Builder{}, opkit.Scope{}, opkit.Value{}, opkit.Plan{}, attr.Attribute{}, attr.Scalar{}, attr.IntArray{}, attr.Literal{},
		attr.Place{}, attr.Undefined, attr.AnyLayout, attr.KindNone, meta.LoD{}, meta.Bound{}, kerneltest.Result{}, kerneltest.Report{},
	} {
		callMethods(t, func() any { return reflect.New(reflect.TypeOf(value)).Interface() })
	}
}

func TestMethodsWithZeroArguments(t *testing.T) {
	rt, closed := open(t), open(t)
	closed.Close()
	callMethods(t, func() any { return rt.NewBuilder() })
	callMethods(t, func() any { return closed })
	callMethods(t, func() any { return unclosable{Runtime: rt} })
}

// unclosable keeps a Runtime open while all its methods are called.
type unclosable struct{ *opkit.Runtime }

func (unclosable) Close() {}

// impatient is a Service that uses its Runtime before that is open.
type impatient struct{ t *testing.T }

func (impatient) Name() string { return "impatient" }
func (impatient) Close() error { return nil }

func (s impatient) Start(_ context.Context, rt *opkit.Runtime) ([]opkit.HostOp, error) {
	callMethods(s.t, func() any { return unclosable{rt} })
	return nil, nil
}

func TestMethodsOfARuntimeThatIsOpening(t *testing.T) { open(t, opkit.WithService(impatient{t})) }

func TestFunctionsWithZeroArguments(t *testing.T) {
	t.Setenv("OPKIT_BACKEND_PATH", "")
	t.Chdir(t.TempDir())
	rt := open(t, p2p.Offline())
	for _, f := range []any{
		attr.FromAny, attr.IntArrayFromTensors, attr.OfTensor, attr.Parse, attr.ScalarFromTensor, attr.Snapshot, attr.Get[bool],
		meta.AssignValueInferMeta, meta.BroadcastInferMeta, meta.CreateInferMeta, meta.CreateInferMetaBase,
		meta.CreateIntArrayInferMeta, meta.EyeInferMeta, meta.GaussianInferMeta, meta.PRecvArrayInferMeta, meta.PRecvInferMeta,
		meta.RandintInferMeta, meta.RandpermInferMeta, meta.TrilIndicesInferMeta, meta.TriuIndicesInferMeta,
		meta.TruncatedGaussianRandomInferMeta, meta.UniformRandomInferMeta, meta.LayoutPerm,
		opkit.CopyFrom[bool], opkit.CopyTo[bool], opkit.FromSlice[bool], opkit.FromValue[bool], opkit.Values[bool], opkit.View[bool],
		opkit.WithLogger, kerneltest.Run, kerneltest.RunFile, kerneltest.WriteJUnit,
		tensorio.CheckSave, tensorio.Load, tensorio.LoadAll, tensorio.NewFile, tensorio.Open, tensorio.OpenFS,
		tensorio.Save, tensorio.SaveAll, tensorio.Write,
		tokenizer.Load, tokenizer.LoadBytes, tokenizer.LoadFile,
		p2p.LoadTLS, p2p.Recv, p2p.RecvArray, p2p.Send, p2p.SendArray, embedder.Load,
		embedder.LoadWith, embedder.LoadClassifier, embedder.LoadTagger,
	} {
		value := reflect.ValueOf(f)
		name := runtime.FuncForPC(value.Pointer()).Name()
		callWithZeros(t, name, value, t.Context(), rt, attr.Float32, attr.ScalarOf(1), tensorio.NPZ)
		callWithZeros(t, name, value, new(meta.Tensor), kernelapi.Description{Name: "empty"})
	}
}

func TestZeroBuilderKeepsAnErrorForBuild(t *testing.T) {
	var b opkit.Builder
	if _, err := b.Build(t.Context(), b.Relu(b.Input("x", attr.Float32, 2))); !errors.Is(err, opkit.ErrInvalid) {
		t.Errorf("got %v; want ErrInvalid", err)
	}
}

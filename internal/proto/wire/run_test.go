package wire

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func appendWhole(b []byte, r *engine.Request, kernels []engine.Kernel, arena Memory) ([]byte, error) {
	b, _, err := AppendRequest(b, r, kernels, arena, math.MaxInt)
	return b, err
}

// sent returns m as the other side would get it.
func sent[M proto.Message](m M) M {
	arrived := m.ProtoReflect().New().Interface()
	return must(arrived.(M), proto.Unmarshal(must(proto.Marshal(m)), arrived))
}

func TestEveryKindOfAttributeCrossesUnchanged(t *testing.T) {
	for kind := range attr.KindTensorRef + 1 {
		rapid.Check(t, func(t *rapid.T) {
			a := attributes()[kind].Draw(t, "attribute")
			d := Decoder{message: must(appendAttribute(nil, a))}
			for _, got := range []attr.Attribute{must(DecodeAttribute(sent(must(EncodeAttribute(a))))), d.attribute()} {
				if got.Kind() != kind || !got.Equal(a) {
					t.Fatalf("the %v %v arrived as the %v %v", kind, a, got.Kind(), got)
				}
			}
		})
	}
}

// spell writes out all that a kernel would see of r.
func spell(r *engine.Request, arena Memory) string {
	text := fmt.Sprintln(r.Threads, r.Probe, r.Profile, r.Guard, r.Metered, r.Room)
	for _, step := range r.Steps {
		text += fmt.Sprintln(step.Kernel, step.Call.Op, len(step.Call.In), step.Call.Attrs)
		for _, t := range slices.Concat(step.Call.In, step.Call.Out) {
			text += fmt.Sprintln(t.DType, t.Layout, t.Dims, t.LoD, t.UnknownRank, t.Constant, len(t.Data))
			if len(t.Data) > 0 {
				text += fmt.Sprintln(arena.Offset(t.Data))
			}
		}
	}
	return text
}

func TestRequestsCrossUnchanged(t *testing.T) {
	arena, kernels := make(Memory, 500), testKernels()
	reused := Decoder{Kernels: kernels, Arena: arena}
	rapid.Check(t, func(t *rapid.T) {
		r := drawRequest(t, arena)
		for _, arrived := range []*engine.Request{
			must(DecodeRun(sent(must(EncodeRun(r, kernels, arena))), kernels, arena, nil)),
			must(reused.Decode(must(appendWhole(nil, r, kernels, arena)))),
		} {
			if got, want := spell(arrived, arena), spell(r, arena); got != want {
				t.Fatalf("got\n%s\nwant\n%s", got, want)
			}
		}
	})
}

// scramble stands in for a backend: each output byte depends on all the input bytes.
func scramble(r *engine.Request) {
	for _, step := range r.Steps {
		var sum byte
		for _, t := range step.Call.In {
			for _, b := range t.Data {
				sum = sum*31 + b
			}
		}
		for _, t := range step.Call.Out {
			for i := range t.Data {
				t.Data[i] = sum + byte(i)
			}
		}
	}
}

func TestInlineRunEqualsOneInPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arena := Memory(rapid.SliceOfN(rapid.Byte(), 300, 300).Draw(t, "arena"))
		before, r := slices.Clone(arena), drawRequest(t, arena)
		scramble(r)
		want := slices.Clone(arena)
		copy(arena, before)

		plan := LayOut(r, Traffic{AllOutputs: true})
		buffer := make(Memory, plan.Size)
		for _, span := range plan.Sources {
			if copy(buffer[span.Offset:], span.Data); span.Offset%64 != address(span.Data)%64 {
				t.Fatal("a tensor's alignment has changed")
			}
		}
		scramble(must(DecodeRun(must(EncodeRun(r, testKernels(), plan)), testKernels(), buffer, nil)))
		for _, span := range plan.Results {
			copy(span.Data, buffer[span.Offset:])
		}
		if !bytes.Equal(arena, want) {
			t.Fatalf("got %x; want %x", arena, want)
		}
	})
}

func TestInlineRunMovesNoByteNeedlessly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arena := make(Memory, 300)
		r := drawRequest(t, arena)
		r.Guard = false
		var touched, sent, returned [300]int
		mark := func(data []byte, visit func(i int)) {
			offset, _ := arena.Offset(data)
			for i := range data {
				visit(int(offset) + i)
			}
		}
		for i := range r.Steps {
			step := &r.Steps[i]
			step.Temporary = rapid.Uint64Max(15).Draw(t, "temporary")
			for _, in := range step.Call.In {
				if in.Constant%2 == 0 {
					mark(in.Data, func(i int) { sent[i], touched[i] = max(sent[i], 1-touched[i]), 1 })
				}
			}
			for j, out := range step.Call.Out {
				mark(out.Data, func(i int) { returned[i], touched[i] = max(returned[i], int(^step.Temporary>>j&1)), 1 })
			}
		}
		plan := LayOut(r, Traffic{Kept: func(constant uint64) bool { return constant%2 == 1 }})
		for _, span := range plan.Sources {
			mark(span.Data, func(i int) { sent[i]-- })
		}
		for _, span := range plan.Results {
			mark(span.Data, func(i int) { returned[i]-- })
		}
		if none := [300]int{}; sent != none || returned != none {
			t.Fatalf("bytes are wrongly sent, %v, or returned, %v", sent, returned)
		}
	})
}

// A layout that compared each tensor with each would take minutes.
func TestLayoutOfManySteps(t *testing.T) {
	const count = 200_000
	arena, r := make(Memory, 4*count+4), new(engine.Request)
	for i := range count {
		in, out := kernelapi.Tensor{Data: arena[4*i : 4*i+4]}, kernelapi.Tensor{Data: arena[4*i+4:]}
		r.Steps = append(r.Steps, engine.Step{Call: kernelapi.Call{In: []kernelapi.Tensor{in}, Out: []kernelapi.Tensor{out}}})
	}
	if plan := LayOut(r, Traffic{}); len(plan.Sources) != 1 || len(plan.Results) != 1 {
		t.Errorf("got %d sources and %d results; want one of each", len(plan.Sources), len(plan.Results))
	}
}

func TestFirstStepsKeepWithinALimit(t *testing.T) {
	arena, kernels := make(Memory, 500), testKernels()
	rapid.Check(t, func(t *rapid.T) {
		r, limit := drawRequest(t, arena), rapid.IntRange(30, 20_000).Draw(t, "limit")
		all := slices.Repeat(r.Steps, rapid.IntRange(1, 100).Draw(t, "repeats"))
		r.Steps = all
		message, n, err := AppendRequest(nil, r, kernels, arena, limit)
		if r.Steps = all[:n]; err != nil || len(message) > limit {
			t.Fatalf("got %v and %d bytes", err, len(message))
		}
		if got, want := spell(must((&Decoder{Kernels: kernels, Arena: arena}).Decode(message)), arena), spell(r, arena); got != want {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
		r.Steps = all[:StepsThatFit(all, limit)]
		plan := LayOut(r, Traffic{Kept: func(uint64) bool { return false }})
		if size := proto.Size(plan.Header(must(EncodeRun(r, kernels, plan)))); len(r.Steps) > 1 && size > limit+64 {
			t.Fatalf("%d steps take %d bytes", len(r.Steps), size)
		}
	})
}

func typicalRequest(arena Memory) *engine.Request {
	x := kernelapi.NewTensor(attr.Elements[float32](arena[64:128]), 4, 4)
	attrs := meta.Attrs{
		{Name: "a", Value: attr.Of(attr.ScalarOf(2.5))}, {Name: "b", Value: attr.Of(attr.Ints(1, 0))}, {Name: "c", Value: attr.Of("same")},
	}
	return &engine.Request{Steps: []engine.Step{{Call: kernelapi.Call{In: []kernelapi.Tensor{x, x}, Out: []kernelapi.Tensor{x}, Attrs: attrs}}}}
}

func TestCompactEncodingAllocatesNothing(t *testing.T) {
	d := Decoder{Kernels: testKernels(), Arena: Aligned(256)}
	r, buffer := typicalRequest(d.Arena), make([]byte, 0, 256)
	if n := testing.AllocsPerRun(100, func() { must(d.Decode(must(appendWhole(buffer, r, d.Kernels, d.Arena)))) }); n != 0 {
		t.Errorf("a request makes %v allocations", n)
	}
}

func TestResultIsMadeSafe(t *testing.T) {
	r := &engine.Request{Steps: make([]engine.Step, 2), Profile: true}
	err := DecodeResult(&pb.RunResponse{Failure: &pb.Failure{Kind: 99, Step: 7, Message: "\x1b[2J", Stack: strings.Repeat("\a\n", 1000)}}, r)
	e, ok := errors.AsType[*engine.KernelError](err)
	if !ok || e.Step != 1 || strings.ContainsAny(e.Message+e.Stack, "\x1b\a") || strings.Count(e.Stack, "\n") >= maxStackLines {
		t.Errorf("got %#v", err)
	}
	if err := DecodeResult(&pb.RunResponse{ElapsedNs: []int64{-5, 6, 7}}, r); err != nil || r.Steps[0].Elapsed != 0 || r.Steps[1].Elapsed != 6 {
		t.Errorf("got %v and the steps %v", err, r.Steps)
	}
}

// A message that decodes must also encode, and mean the same again.
func FuzzMailboxRequest(f *testing.F) {
	arena, kernels := Memory(Aligned(256)), testKernels()
	message := must(appendWhole(nil, typicalRequest(arena), kernels, arena))
	for end := range len(message) + 1 {
		f.Add(message[:end])
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		first, second := Decoder{Kernels: kernels, Arena: arena}, Decoder{Kernels: kernels, Arena: arena}
		r, err := first.Decode(message)
		if err != nil {
			return
		}
		once := must(appendWhole(nil, r, kernels, arena))
		if twice := must(appendWhole(nil, must(second.Decode(once)), kernels, arena)); !bytes.Equal(once, twice) {
			t.Errorf("%x became %x", once, twice)
		}
	})
}

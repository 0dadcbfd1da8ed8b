package kerneltest_test

import (
	"errors"
	"math"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// plant is a kernel with one fault, and what the kit should say of it.
type plant struct {
	name       string
	kernel     kernelapi.Kernel
	fault      string
	detail     string // part of it
	onCase     string // the smallest that fails, if the test minds
	fatal      bool   // it ends its process
	needsArena bool
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func add[T number](x, y, out []T) {
	for i := range out {
		out[i] = x[i] + y[i]
	}
}

// addThen is a correct add kernel that goes on to do something else.
func addThen[T number](then func(c *kernelapi.Call, x, out []T) error) kernelapi.Kernel {
	k := kernelapi.Binary("add", add[T])
	correct := k.Run
	k.Run = func(c *kernelapi.Call) error {
		if err := correct(c); err != nil || c.Out[0].Len() < 3 {
			return err
		}
		return then(c, kernelapi.Values[T](c.In[0]), kernelapi.Values[T](c.Out[0]))
	}
	return k
}

// at reaches outside a slice, as assembly can.
//
//go:nocheckptr
//go:noinline
func at[T any](s []T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(&s[0]), i*int(unsafe.Sizeof(s[0]))))
}

func valueFaults() []plant {
	return []plant{
		{name: "dropped tail", fault: "output left unwritten", onCase: "x=float32[9] y=float32[9]", detail: "out[8]: expected",
			kernel: kernelapi.Binary("add", func(x, y, out []float32) {
				if len(out) > 8 {
					out = out[:len(out)&^7]
				}
				add(x, y, out)
			})},
		{name: "swapped operands", fault: "wrong value", onCase: "x=float32[1] y=float32[1]", detail: "1 of 1 elements of out differ",
			kernel: kernelapi.Binary("subtract", func(x, y, out []float32) {
				for i := range out {
					out[i] = y[i] - x[i]
				}
			})},
		{name: "NaN passed on", fault: "wrong NaN handling", detail: "expected 0, actual nan",
			kernel: kernelapi.Binary("add_relu", func(x, y, out []float32) {
				for i := range out {
					out[i] = max(x[i]+y[i], 0)
				}
			})},
		{name: "subnormals flushed", fault: "wrong value", detail: "actual 0",
			kernel: kernelapi.Binary("multiply", func(x, y, out []float32) {
				for i := range out {
					if out[i] = x[i] * y[i]; out[i] > 0 && out[i] < 0x1p-126 {
						out[i] = 0
					}
				}
			})},
		{name: "output used as scratch", needsArena: true, fault: "wrong in place",
			kernel: kernelapi.Binary("multiply", func(x, y, out []int32) {
				copy(out, x)
				for i := range out {
					out[i] *= y[i]
				}
			})},
		{name: "fused multiply-add", fault: "wrong value",
			kernel: kernelapi.Kernel{Op: "scale", DType: attr.Float64, Run: func(c *kernelapi.Call) error {
				scale, bias := kernelapi.ScalarAttr[float64](c, "scale"), kernelapi.ScalarAttr[float64](c, "bias")
				for i, v := range kernelapi.Values[float64](c.In[0]) {
					kernelapi.Values[float64](c.Out[0])[i] = math.FMA(scale, v, bias)
				}
				return nil
			}}},
		{name: "beyond the bound", fault: "wrong value", detail: " ± ",
			kernel: kernelapi.Unary("tanh", func(x, out []float32) {
				for i, v := range x {
					out[i] = float32(math.Tanh(float64(v)) * (1 + 2e-6))
				}
			})},
	}
}

func memoryFaults() []plant {
	var sink atomic.Int64
	return []plant{
		{name: "read past the end", fault: "out of bounds", onCase: "x=int8[3] y=int8[3]", detail: "past the end of x, at byte 3 of 3",
			kernel: addThen(func(_ *kernelapi.Call, x, _ []int8) error { sink.Store(int64(*at(x, len(x)))); return nil })},
		{name: "read before the start", fault: "out of bounds", detail: "before the start of x, at byte -2",
			kernel: addThen(func(_ *kernelapi.Call, x, _ []int16) error { sink.Store(int64(*at(x, -1))); return nil })},
		{name: "write past the end", fault: "out of bounds", detail: "past the end of out, at byte 12 of 12",
			kernel: addThen(func(_ *kernelapi.Call, _, out []int32) error { *at(out, len(out)) = 0; return nil })},
		{name: "write that only canaries see", needsArena: true, fault: "out of bounds", detail: "wrote before the start of out",
			kernel: addThen(func(c *kernelapi.Call, _, out []int64) error {
				if c.Threads() == 8 { // the run that has no guard pages
					*at(out, -1) = 0
				}
				return nil
			})},
		{name: "changed input", needsArena: true, fault: "changed input", detail: "x[2]: expected",
			kernel: addThen(func(_ *kernelapi.Call, x, _ []uint8) error { x[len(x)-1]++; return nil })},
		{name: "counts on alignment", needsArena: true, fault: "not repeatable",
			kernel: addThen(func(c *kernelapi.Call, _, out []uint16) error {
				if uintptr(unsafe.Pointer(&out[0]))%64 == 2 && len(out) == 32 && c.Out[0].Rank() == 1 {
					out[0]++
				}
				return nil
			})},
		{name: "packs ahead what a run would not", fault: "not repeatable", kernel: mispacked()},
	}
}

func mispacked() kernelapi.Kernel {
	excess := func(c *kernelapi.Call, made int8) int8 {
		packed, _ := kernelapi.Packed(c, c.In[1], "excess", func() int8 { return made })
		return packed
	}
	k := kernelapi.Binary("subtract", func(x, y, out []int8) {
		for i := range out {
			out[i] = x[i] - y[i]
		}
	})
	correct := k.Run
	k.Pack = func(c *kernelapi.Call) error { excess(c, 1); return nil }
	k.Run = func(c *kernelapi.Call) error {
		err := correct(c)
		if out := kernelapi.Values[int8](c.Out[0]); len(out) > 0 {
			out[0] += excess(c, 0)
		}
		return err
	}
	return k
}

func processFaults() []plant {
	return []plant{
		{name: "race for a shared cursor", fault: "depends on threads",
			kernel: kernelapi.Kernel{Op: "subtract", DType: attr.Int64, Accept: sameShapes, Run: func(c *kernelapi.Call) error {
				x, y, out := kernelapi.Values[int64](c.In[0]), kernelapi.Values[int64](c.In[1]), kernelapi.Values[int64](c.Out[0])
				var cursor atomic.Int64
				c.Parallel(len(out), 4096, func(lo, hi int) {
					// The first piece lets another overtake it, so that the race shows on a busy machine too.
					for waited := 0; lo == 0 && hi < len(out) && c.Threads() > 1 && cursor.Load() == 0 && waited < 2000; waited++ {
						time.Sleep(time.Millisecond)
					}
					to := int(cursor.Add(int64(hi-lo))) - hi
					for i := lo; i < hi; i++ {
						out[to+i] = x[i] - y[i]
					}
				})
				return nil
			}}},
		{name: "panic", fault: "panic", detail: "faulty_test.go",
			kernel: addThen(func(_ *kernelapi.Call, x, out []uint32) error { out[0] = x[2*len(out)]; return nil })},
		{name: "error", fault: "unexpected error", detail: `\x1b[2J</failure>`,
			kernel: addThen(func(*kernelapi.Call, []uint64, []uint64) error { return errors.New("\x1b[2J</failure>") })},
		{name: "crash", fault: "crash", detail: "exit status 7", fatal: true,
			kernel: addThen(func(*kernelapi.Call, []float64, []float64) error { os.Exit(7); return nil })},
		{name: "division by zero let through", fault: "missing error",
			kernel: kernelapi.Kernel{Op: "divide", DType: attr.Int32, Run: kernelapi.Binary("divide", func(x, y, out []int32) {
				for i := range out {
					if y[i] != 0 {
						out[i] = x[i] / y[i]
					}
				}
			}).Run}},
		{name: "custom op", fault: "wrong value", onCase: "three", detail: "out[1]: expected 4 ± 0.001, actual 4.5",
			kernel: kernelapi.Unary("twice", func(x, out []float64) { twice(x, out); out[len(out)/2] += 0.5 })},
	}
}

func sameShapes(c *kernelapi.Call) error {
	if c.In[0].Len() != c.Out[0].Len() || c.In[1].Len() != c.Out[0].Len() {
		return errors.New("it does not broadcast")
	}
	return nil
}

func twice[T number](x, out []T) { add(x, x, out) }

func twiceOp() kernelapi.CustomOp {
	return kernelapi.CustomOp{
		Op: meta.Op{
			Name: "twice", Inputs: []meta.Input{{Name: "x"}}, Outputs: []meta.Output{{Name: "out"}}, Elementwise: true,
			Infer: func(c *meta.Call) error { c.Out[0].SetLike(c.In[0]); return nil },
		},
		Cases: []kernelapi.Case{twiceCase[float32](), twiceCase[float64]()},
	}
}

func twiceCase[T number]() kernelapi.Case {
	return kernelapi.Case{
		Name: "three", AbsTolerance: 1e-3,
		In:   []kernelapi.Tensor{kernelapi.NewTensor([]T{1, 2, 3}, 3)},
		Want: []kernelapi.Tensor{kernelapi.NewTensor([]T{2, 4, 6}, 3)},
	}
}

func plants() []plant { return append(append(valueFaults(), memoryFaults()...), processFaults()...) }

// faulty has the plants, and among them some kernels that are sound, stuck or without cases.
func faulty() kernelapi.Description {
	d := kernelapi.Description{Name: "faulty", Ops: []kernelapi.CustomOp{twiceOp()}}
	for _, p := range plants() {
		d.Kernels = append(d.Kernels, p.kernel)
	}
	d.Kernels = append(d.Kernels,
		kernelapi.Unary("twice", twice[float32]),
		kernelapi.Unary("twice", twice[int32]),
		kernelapi.Unary("unheard_of", twice[float32]),
		kernelapi.Unary("abs", func(_, _ []int8) { time.Sleep(time.Hour) }),
		kernelapi.Unary("abs", func(x, out []uint8) { copy(out, x) }),
	)
	return d
}

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/meta"
)

// A command line is refused, or else runs, and prints JSON with the outputs that infer foretold.
func FuzzCall(f *testing.F) {
	for _, op := range meta.Ops() {
		f.Add(op.Name + " " + strings.ReplaceAll(op.Example, "'", ""))
	}
	f.Add("add x=f16[2,0,3]@NHWC y=c64:[[nan+1j]]")
	f.Add("full shape=int64[2] value=u8:7 backend=builtin")
	f.Add("conv2d input=f32[1,2,5,5] filter=f32[2,1,3,3] groups=2 strides=2 paddings=1,0 dilations=1")
	f.Add("pool2d x=f32[1,2,5,5]@NHWC kernel_size=2 strides=1 paddings=1")
	f.Add("split x=f32[4611686018427,0] sections=2 axis=0")
	f.Add("sum x=i8[0,4611686018427,3] axis=1")
	rt, err := opkit.Open(f.Context(), opkit.WithBackendFolders(), opkit.WithThreads(1), opkit.WithMemoryBudget(4<<20))
	if err != nil {
		f.Fatal(err)
	}
	defer rt.Close()
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		if strings.ContainsAny(line, `/\`) || needsOp(nil, words) != nil { // a path could name a device
			return
		}
		err := checkCall(t, rt, words)
		if failed, ok := errors.AsType[*opkit.KernelError](err); ok && failed.Panicked {
			t.Errorf("a kernel panicked: %v", err)
		}
	})
}

func checkCall(t *testing.T, rt *opkit.Runtime, words []string) error {
	c, err := parseCall(rt, words)
	if err != nil {
		return err
	}
	args, err := c.described(rt, seeded(defaultSeed))
	if err != nil {
		return err
	}
	foretold, notInferred := rt.Infer(t.Context(), c.op.Name, args...)
	if why, err := rt.Explain(t.Context(), c.op.Name, args...); err != nil || why.Work > 1<<20 {
		return err
	}
	var printed bytes.Buffer
	if err := (&app{stdout: &printed, json: true}).run(t.Context(), rt, c, defaultSeed, nil); err != nil {
		return err
	}
	var result runResult
	if err := errors.Join(notInferred, json.Unmarshal(printed.Bytes(), &result)); err != nil || len(result.Outputs) != len(foretold) {
		t.Fatalf("infer gave %v, and run %.300s: %v", foretold, &printed, err)
	}
	fits := func(want, got int) bool { return want == got || want == meta.Unknown }
	for i, want := range foretold {
		if got := result.Outputs[i]; got.DType != want.DType || !want.UnknownRank && !slices.EqualFunc(want.Dims, got.Shape, fits) {
			t.Errorf("infer gave %v, and run %v%v", want, got.DType, got.Shape)
		}
	}
	return nil
}

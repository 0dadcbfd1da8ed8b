package paddle_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/paddle"
)

func open(t testing.TB, options ...opkit.Option) *opkit.Runtime {
	rt, err := opkit.Open(t.Context(), append(options, opkit.WithBackendFolders(), opkit.WithThreads(2))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rt.Close() })
	return rt
}

// saved gives the two files of a layer in testdata.
func saved(t testing.TB, layer string) (program, parameters string) {
	text, err := os.ReadFile(filepath.Join("testdata", "layers", layer, "model.json"))
	if err != nil {
		t.Fatal(err)
	}
	weights, _ := os.ReadFile(filepath.Join("testdata", "layers", layer, "model.pdiparams")) // some have none
	return string(text), string(weights)
}

// edited applies pairs of old and new text, each of which must be found.
func edited(t *testing.T, text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the program has no %s", pair[0])
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

func files(program, parameters string) fstest.MapFS {
	return fstest.MapFS{"m.json": {Data: []byte(program)}, "m.pdiparams": {Data: []byte(parameters)}}
}

func TestBadFilesAreNamedWithTheirFault(t *testing.T) {
	program, parameters := saved(t, "control")
	_, foreign := saved(t, "lstm")
	with := func(pairs ...string) fstest.MapFS { return files(edited(t, program, pairs...), parameters) }
	const header = `{"base_code":{"magic":"pir","version":4},"program":`
	nested := strings.Repeat(`{"#":"1.if","regions":[{"blocks":[{"ops":[`, 70) + strings.Repeat(`]}]}]}`, 70)
	rt := open(t)
	for name, c := range map[string]struct {
		fsys fs.FS
		is   error
		want string
	}{
		"no program":       {fstest.MapFS{}, fs.ErrNotExist, "load m.json: "},
		"no parameters":    {fstest.MapFS{"m.json": {Data: []byte(program)}}, fs.ErrNotExist, "load m.pdiparams: "},
		"no file system":   {nil, opkit.ErrInvalid, "the file system is nil"},
		"empty":            {files("", ""), paddle.ErrInvalid, "m.json: it is not a program in JSON"},
		"half a program":   {files(program[:999], parameters), paddle.ErrInvalid, "m.json: it is not a program in JSON"},
		"a configuration":  {files(`{"model_type":"bert"}`, ""), paddle.ErrInvalid, "m.json: it is JSON, but not a program"},
		"a pointer":        {files(program, "version https://git-lfs.github.com/spec/v1"), paddle.ErrInvalid, "m.pdiparams: it is a Git LFS pointer"},
		"a later version":  {with(`"version":4`, `"version":5`), paddle.ErrUnsupported, "m.json: its format has version 5, and only 1 to 4 are known; save it again"},
		"Paddle 2":         {files("\n\xf2\x9a\x01\x08\x00\x10\xff\xff\xff", ""), paddle.ErrUnsupported, "Paddle 2; load the model in Paddle 3"},
		"a pickle":         {files("\x80\x04\x95", ""), paddle.ErrUnsupported, "m.json: it is a pickle of weights"},
		"a renamed pickle": {files(program, "\x80\x04\x95"), paddle.ErrUnsupported, "m.pdiparams: it is a pickle of weights"},
		"the wrong file":   {files(parameters, ""), paddle.ErrUnsupported, "give the .json"},
		"short parameters": {files(program, parameters[:len(parameters)-1]), paddle.ErrInvalid, `m.pdiparams: parameter "linear_0.w_0": the file is cut short`},
		"long parameters":  {files(program, parameters+"abc"), paddle.ErrInvalid, "m.pdiparams: it belongs to another program: it has 3 bytes after"},
		"other parameters": {files(program, foreign), paddle.ErrInvalid, `it has float32[16] where parameter "linear_0.b_0" is float32[3]`},
		"a bad header":     {files(program, "abcd"+parameters[4:]), paddle.ErrInvalid, "its header is damaged"},
		"a missing value":  {with(`{"%":61}`, `{"%":999}`), paddle.ErrInvalid, "it uses value 999, which nothing before it defines"},
		"an inner value":   {with(`{"%":61}`, `{"%":63}`), paddle.ErrInvalid, "it uses value 63"},
		"a bad attribute":  {with(`"D":1.5`, `"D":"many"`), paddle.ErrInvalid, `attribute "value"`},
		"a bad shape":      {with(`"D":false},"N":"transpose_x"}`, `"D":false},"N":"transpose_y"}`, `[-1,-1,3]`, `[-1]`), paddle.ErrInvalid, `slice "`},
		"no outputs":       {files(header+`{"regions":[{"blocks":[{}]}]}}`, ""), paddle.ErrInvalid, "it fetches no outputs"},
		"deep blocks":      {files(header+`{"regions":[{"blocks":[{"ops":[`+nested+`]}]}]}}`, ""), paddle.ErrInvalid, "limit of 64 deep"},
	} {
		if _, err := paddle.Load(t.Context(), rt, c.fsys, "m.json"); !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v; want %q, matching %v", name, err, c.want, c.is)
		}
		if used := rt.Stats().Memory.InUse; used != 0 {
			t.Fatalf("%s: %d bytes are still in use", name, used)
		}
	}
}

func TestAllThatIsUnsupportedIsListedAtOnce(t *testing.T) {
	program, parameters := saved(t, "detector")
	program = edited(t, program, `"1.conv2d"`, `"1.deformable_conv"`, `"1.sigmoid"`, `"3.mine"`, `"N":"slope"`, `"N":"tilt"`,
		`"D":"nearest"`, `"D":"lanczos"`, `"D":true},"N":"is_test"`, `"D":false},"N":"is_test"`, `"D":true},"N":"use_global_stats"`, `"D":false},"N":"use_global_stats"`)
	rt := open(t)
	_, err := paddle.Load(t.Context(), rt, files(program, parameters), "m.json")
	refusal, ok := errors.AsType[*paddle.UnsupportedError](err)
	if !ok || !errors.Is(err, paddle.ErrUnsupported) {
		t.Fatalf("got %v; want an UnsupportedError", err)
	}
	var got []string
	for _, u := range refusal.Unsupported {
		got = append(got, fmt.Sprintf("%d %s.%s: %s", u.Nodes, u.Domain, u.Type, u.Reason))
	}
	want := []string{
		"2 .batch_norm_: it uses the statistics of each batch; call eval() before saving",
		"2 .deformable_conv: the op is not implemented",
		`1 .hardsigmoid: argument "tilt" is not supported`,
		`1 .nearest_interp: the interp_method "lanczos" is not supported`,
		"1 custom_op.mine: the op is not implemented",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	d, err := paddle.Describe(t.Context(), rt, files(program, parameters), "m.json")
	if err != nil || !slices.Equal(d.Unsupported, refusal.Unsupported) || len(d.Inputs) != 1 || len(d.Outputs) != 1 {
		t.Errorf("Describe gives %+v, %v", d, err)
	}
	if used := rt.Stats().Memory.InUse; used != 0 {
		t.Errorf("%d bytes are still in use", used)
	}
}

func TestAParameterIsNeverChanged(t *testing.T) {
	program, parameters := saved(t, "assignments")
	program = edited(t, program, `"1.add"`, `"1.add_"`, `"I":[{"%":2},{"%":1}]`, `"I":[{"%":1},{"%":2}]`)
	_, err := paddle.LoadBytes(t.Context(), open(t), []byte(program), []byte(parameters))
	if !errors.Is(err, paddle.ErrUnsupported) || !strings.Contains(err.Error(), "it changes a parameter") {
		t.Errorf("got %v", err)
	}
}

func TestLoadingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := paddle.LoadFile(ctx, open(t), "testdata/layers/lstm/model.json")
	if !errors.Is(err, context.Canceled) || errors.Is(err, paddle.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	for _, layer := range []string{"control", "cell", "gru", "list", "assignments", "detector"} {
		program, parameters := saved(f, layer)
		f.Add([]byte(program), []byte(parameters))
	}
	rt := open(f, opkit.WithMemoryBudget(64<<20))
	f.Fuzz(func(t *testing.T, program, parameters []byte) { checkLoad(t, rt, program, parameters) })
}

// FuzzNumbers changes one number of a program, which mostly leaves it well formed.
func FuzzNumbers(f *testing.F) {
	var programs, parameters []string
	for i, layer := range []string{"control", "cell", "gru", "list", "assignments", "detector", "encoder"} {
		program, weights := saved(f, layer)
		programs, parameters = append(programs, program), append(parameters, weights)
		f.Add(uint(i), uint(100*i), -i)
	}
	rt, number := open(f, opkit.WithMemoryBudget(64<<20)), regexp.MustCompile(`[:,\[]-?\d+`)
	f.Fuzz(func(t *testing.T, which, at uint, to int) {
		which %= uint(len(programs))
		program := programs[which]
		places := number.FindAllStringIndex(program, -1)
		place := places[at%uint(len(places))]
		checkLoad(t, rt, []byte(program[:place[0]+1]+strconv.Itoa(to)+program[place[1]:]), []byte(parameters[which]))
	})
}

func checkLoad(t *testing.T, rt *opkit.Runtime, program, parameters []byte) {
	loaded, err := paddle.LoadBytes(t.Context(), rt, program, parameters)
	_, overBudget := errors.AsType[*opkit.BudgetError](err)
	if err != nil && !errors.Is(err, paddle.ErrInvalid) && !errors.Is(err, paddle.ErrUnsupported) && !overBudget {
		t.Errorf("an error of no known kind: %v", err)
	}
	if loaded.Close(); rt.Stats().Memory.InUse != 0 {
		t.Errorf("memory is still in use after the error %v", err)
	}
}

package backendtest

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/kernel/guard"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// CheckCancellation runs the backend's kernels for some dtypes on lopsided shapes, in which one size is
// long and the others are as small as can be. It counts their chances to notice a cancellation: there must
// be one for every so many elements, and no large share of the output may be written between two.
//
// The shapes come from each op's quick case, so a new op needs no listing.
func CheckCancellation(t *testing.T, backend kernelapi.Backend, long, elementsPerChance int, dtypes ...attr.DataType) {
	t.Helper()
	kernels := backend.Describe().Kernels
	for _, op := range meta.Ops() {
		if !slices.ContainsFunc(kernels, func(k kernelapi.Kernel) bool { return k.Op == op.Name }) {
			continue
		}
		t.Run(op.Name, func(t *testing.T) {
			for _, dtype := range dtypes {
				for _, c := range lopsidedCases(op, dtype, long) {
					if kernel, err := c.Kernel(kernels); err == nil {
						checkChances(t, kernel, c, elementsPerChance)
					}
				}
			}
		})
	}
}

// worstLines are the lopsided calls that stretching a quick case does not reach. $L is the long size.
var worstLines = map[string][]string{
	"topk":     {"x=[$L] k=$L", "x=[$L,2] k=3 axis=0"},
	"argmax":   {"x=[$L]", "x=[$L,2] axis=0"},
	"max":      {"x=[$L]", "x=[$L,2] axis=0"},
	"sum":      {"x=[$L]", "x=[$L,2] axis=0", "x=[2,$L,1] axis=[0,2]", "x=[0,$L] axis=0"},
	"mean":     {"x=[$L,2] axis=0", "x=[1,$L] axis=0"},
	"softmax":  {"x=[$L,2] axis=0"},
	"divide":   {"x=[1] y=[$L]~positive"},
	"randperm": {"n=$L"},
	"gather":   {"x=[1,$L] index=int64:[0]", "x=[0,1] index=int64[$L]~0..1 axis=1"},
	"matmul":   {"x=[$L,5] y=[$L,2] transpose_x=true", "x=[2,$L] y=[$L,2]", "x=[$L,0] y=[0,2]"},
	"attention": {
		"q=[1,1,1,8] k=[1,$L,1,8] v=[1,$L,1,1]", "q=[1,4,1,1] k=[1,$L,1,1] v=[1,$L,1,1] mask=[$L]",
		"q=[1,$L,1,1] k=[1,0,1,1] v=[1,0,1,1]",
	},
	"conv2d": {"input=[1,1,1,$L] filter=[1,1,1,$L]", "input=[1,1,1,1] filter=[$L,1,1,1] bias=[$L]"},
	"pool2d": {
		"x={[1,1,1,$L],[1,1,$L,1]} pooling_type=avg global_pooling=true", "x=[1,1,1,$L] pooling_type=max kernel_size=1",
		"x=[1,1,1,8192] pooling_type=max kernel_size=1,4096",
	},
}

var shapeText = regexp.MustCompile(`=\w*\[[\d,]+\]`)

// lopsidedCases stretches each size of the op's quick case in turn.
func lopsidedCases(op *meta.Op, dtype attr.DataType, long int) (all []*cases.Case) {
	for _, line := range worstLines[op.Name] {
		all = append(all, cases.Of(op, dtype, attr.AnyLayout, strings.ReplaceAll(line, "$L", strconv.Itoa(long)))...)
	}
	quick := cases.Quick(op, dtype, attr.AnyLayout)
	if quick == nil {
		return all
	}
	sizes := sizesIn(quick.Text)
	for _, stretched := range sizes {
		// The other sizes shrink first, since a case has a limit on its elements.
		line := quick.Text
		for _, other := range sizes {
			if smaller := resize(line, other, 1); other != stretched && parses(op, dtype, smaller) {
				line = smaller
			}
		}
		c, err := cases.Parse(op, dtype, resize(line, stretched, long))
		if err == nil && c.Work >= long/2 && c.Work <= 16*long {
			all = append(all, c)
		}
	}
	return all
}

func parses(op *meta.Op, dtype attr.DataType, line string) bool {
	_, err := cases.Parse(op, dtype, line)
	return err == nil
}

var number = regexp.MustCompile(`\b\d+\b`)

// sizesIn lists the distinct numbers above 1 in a line's shapes.
func sizesIn(line string) (sizes []int) {
	for _, text := range number.FindAllString(strings.Join(shapeText.FindAllString(line, -1), " "), -1) {
		if size, _ := strconv.Atoi(text); size > 1 && !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

func resize(line string, from, to int) string {
	return shapeText.ReplaceAllStringFunc(line, func(shape string) string {
		return number.ReplaceAllStringFunc(shape, func(size string) string {
			if size == strconv.Itoa(from) {
				return strconv.Itoa(to)
			}
			return size
		})
	})
}

func checkChances(t *testing.T, kernel *kernelapi.Kernel, c *cases.Case, elementsPerChance int) {
	t.Helper()
	call := c.Fill(1).Allocate()
	env := watch(call.Out[0].Data)
	if call.Env = env; kernel.Run(call) != nil {
		return // such as an index that no longer fits
	}
	env.chance()
	if wanted := c.Work / elementsPerChance; env.chances < wanted {
		t.Errorf("%s has %d chances to stop in %d steps; want %d or more", c.Text, env.chances, c.Work, wanted)
	}
	if written := call.Out[0].Len() * env.mostWritten / samples; written > 2*elementsPerChance {
		t.Errorf("%s writes about %d elements between two chances to stop", c.Text, written)
	}
	if env.chances > 1 && !stops(kernel, call) {
		t.Errorf("%s goes on after it is cancelled", c.Text)
	}
}

// samples is the number of places at which an output is watched.
const samples = 64

// A watcher is an Env with one thread, that counts the moments at which a real one asks whether to stop.
type watcher struct {
	guard.Env
	out                  []byte
	seen                 [samples]byte
	chances, mostWritten int
}

func watch(out []byte) *watcher {
	const poison = 0xA5
	w := &watcher{Env: guard.Env{Count: 1}, out: out}
	guard.Fill(out, poison)
	guard.Fill(w.seen[:], poison)
	return w
}

func (w *watcher) Parallel(n, grain int, body func(lo, hi int)) {
	w.Env.Parallel(n, grain, func(lo, hi int) {
		w.chance()
		body(lo, hi)
	})
}

func (w *watcher) chance() {
	written := 0
	for i := 0; i < samples && len(w.out) > 0; i++ {
		if now := w.out[i*len(w.out)/samples]; now != w.seen[i] {
			w.seen[i] = now
			written++
		}
	}
	w.chances, w.mostWritten = w.chances+1, max(w.mostWritten, written)
}

var errCancelled = errors.New("cancelled")

// cancelled is the Env of a call that has been cancelled.
type cancelled struct{ guard.Env }

func (*cancelled) Parallel(int, int, func(lo, hi int)) { panic(errCancelled) }

func stops(kernel *kernelapi.Kernel, call *kernelapi.Call) (stopped bool) {
	defer func() { stopped = recover() == any(errCancelled) }()
	call.Env = &cancelled{guard.Env{Count: 1}}
	_ = kernel.Run(call) // it does not return if it stops
	return false
}

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// neighbours is how many results a search keeps, and spareRows how many rows
// of its tensor it leaves out.
const neighbours, spareRows = 10, 1024

// workload is an op at a size. dims are those of the first input or else of
// the output; for matmul and search they are m, k and n.
type workload struct {
	op    string
	dims  []int
	dtype attr.DataType
}

func work(op string, dims ...int) workload {
	switch op {
	case "tril_indices", "randint", "randperm":
		return workload{op, dims, attr.Int64}
	}
	return workload{op, dims, attr.Float32}
}

func (w workload) String() string {
	var dims []string
	for _, dim := range w.dims {
		if dim >= 1<<20 && dim%(1<<20) == 0 {
			dims = append(dims, fmt.Sprintf("%dM", dim>>20))
		} else {
			dims = append(dims, fmt.Sprint(dim))
		}
	}
	return w.op + " " + strings.Join(dims, "×")
}

// times multiplies the first dim.
func (w workload) times(factor int) workload {
	w.dims = slices.Clone(w.dims)
	w.dims[0] *= factor
	return w
}

func (w workload) as(dtype attr.DataType) workload {
	w.dtype = dtype
	return w
}

func (w workload) random() bool {
	return slices.Contains([]string{"uniform", "gaussian", "truncated_gaussian_random", "randint", "randperm"}, w.op)
}

func (w workload) inputShapes() [][]int {
	switch d := w.dims; {
	case w.random() || w.op == "full" || w.op == "eye" || w.op == "tril_indices":
		return nil
	case w.op == "add" || w.op == "add_relu" || w.op == "concat":
		return [][]int{d, d}
	case w.op == "rowwise_add":
		return [][]int{d, d[1:]}
	case w.op == "layer_norm":
		return [][]int{d, d[1:], d[1:]}
	case w.op == "matmul":
		return [][]int{d[:2], d[1:]}
	case w.op == "search":
		return [][]int{d[:2], {d[2], d[1]}}
	}
	return [][]int{w.dims}
}

// job is a workload with its tensors, ready to be repeated into one output.
type job struct {
	in   []*opkit.Tensor
	out  *opkit.Tensor
	held []*opkit.Tensor
	call func() error
}

func (j *job) release() {
	for _, t := range j.held {
		t.Release()
	}
}

func (j *job) hold(t *opkit.Tensor, err error) (*opkit.Tensor, error) {
	if err == nil {
		j.held = append(j.held, t)
	}
	return t, err
}

// prepare makes the inputs, which are the same in every Runtime, and runs w once.
func (w workload) prepare(ctx context.Context, rt *opkit.Runtime, args ...opkit.Arg) (*job, error) {
	j := new(job)
	for i, shape := range w.inputShapes() {
		drawn := slices.Clone(shape)
		if w.op == "search" {
			drawn[0] += spareRows
		}
		t, err := j.hold(rt.Uniform(ctx, drawn, opkit.Attr("seed", i+1), opkit.Attr("dtype", w.dtype)))
		if err == nil && w.op == "search" {
			t, err = j.hold(t.Rows(0, shape[0]))
		}
		if err != nil {
			return nil, err
		}
		j.in = append(j.in, t)
	}
	if len(j.in) == 0 {
		args = append(args, opkit.Attr("dtype", w.dtype))
	}
	if w.op == "search" {
		return j, j.search(ctx, rt, args)
	}
	if w.op == "eye" {
		args = append(args, opkit.Attr("num_columns", w.dims[1]))
	}
	run := w.bind(ctx, rt, j.in)
	var err error
	if j.out, err = j.hold(run(args)); err != nil {
		return nil, fmt.Errorf("%v: %w", w, err)
	}
	args = append(args, opkit.Into(j.out))
	j.call = func() error { _, err := run(args); return err }
	return j, nil
}

func (j *job) search(ctx context.Context, rt *opkit.Runtime, args []opkit.Arg) error {
	product := append(slices.Clone(args), opkit.Attr("transpose_y", true))
	scores, err := j.hold(rt.MatMul(ctx, j.in[0], j.in[1], product...))
	if err != nil {
		return err
	}
	best, indices, err := rt.TopK(ctx, scores, neighbours, args...)
	if err != nil {
		return err
	}
	j.out, j.held = best, append(j.held, best, indices)
	product, args = append(product, opkit.Into(scores)), append(args, opkit.Into(best), opkit.Into(indices))
	j.call = func() error {
		if _, err := rt.MatMul(ctx, j.in[0], j.in[1], product...); err != nil {
			return err
		}
		_, _, err := rt.TopK(ctx, scores, neighbours, args...)
		return err
	}
	return nil
}

// bind returns the typed call of w's op.
func (w workload) bind(ctx context.Context, rt *opkit.Runtime, in []*opkit.Tensor) func([]opkit.Arg) (*opkit.Tensor, error) {
	type args = []opkit.Arg
	type tensor = *opkit.Tensor
	d, rows := w.dims, any(w.dims[0])
	perm := []int{1, 0}
	if len(d) == 4 {
		perm = []int{0, 2, 3, 1}
	}
	return map[string]func(args) (tensor, error){
		"add":          func(a args) (tensor, error) { return rt.Add(ctx, in[0], in[1], a...) },
		"add_relu":     func(a args) (tensor, error) { return rt.AddRelu(ctx, in[0], in[1], a...) },
		"full":         func(a args) (tensor, error) { return rt.Full(ctx, d, 1.5, a...) },
		"eye":          func(a args) (tensor, error) { return rt.Eye(ctx, rows, a...) },
		"tril_indices": func(a args) (tensor, error) { return rt.TrilIndices(ctx, d[0], d[1], a...) },
		"uniform":      func(a args) (tensor, error) { return rt.Uniform(ctx, d, a...) },
		"gaussian":     func(a args) (tensor, error) { return rt.Gaussian(ctx, d, a...) },
		"randint":      func(a args) (tensor, error) { return rt.Randint(ctx, 0, 1000, d, a...) },
		"randperm":     func(a args) (tensor, error) { return rt.Randperm(ctx, d[0], a...) },
		"transpose":    func(a args) (tensor, error) { return rt.Transpose(ctx, in[0], perm, a...) },
		"rowwise_add":  func(a args) (tensor, error) { return rt.RowwiseAdd(ctx, in[0], in[1], a...) },
		"rowwise_sum":  func(a args) (tensor, error) { return rt.RowwiseSum(ctx, in[0], a...) },
		"colwise_sum":  func(a args) (tensor, error) { return rt.ColwiseSum(ctx, in[0], a...) },
		"matmul":       func(a args) (tensor, error) { return rt.MatMul(ctx, in[0], in[1], a...) },
		"softmax":      func(a args) (tensor, error) { return rt.Softmax(ctx, in[0], a...) },
		"layer_norm":   func(a args) (tensor, error) { return rt.LayerNorm(ctx, in[0], in[1], in[2], a...) },
		"gelu":         func(a args) (tensor, error) { return rt.Gelu(ctx, in[0], a...) },
		"cast":         func(a args) (tensor, error) { return rt.Cast(ctx, in[0], attr.Int32, a...) },
		"argmax":       func(a args) (tensor, error) { return rt.ArgMax(ctx, in[0], -1, a...) },
		"concat":       func(a args) (tensor, error) { return rt.Concat(ctx, in, a...) },

		"truncated_gaussian_random": func(a args) (tensor, error) { return rt.TruncatedGaussianRandom(ctx, d, a...) },
	}[w.op]
}

package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

//go:embed dtypes.txt
var spellingTable string

// A spelling is one call, as opkit and each peer write it.
type spelling struct {
	call  string
	peers map[string]string
}

func spellings() (all []spelling) {
	for line := range strings.Lines(spellingTable) {
		if cells := strings.Split(line, "|"); !strings.HasPrefix(line, "#") {
			all = append(all, spelling{strings.TrimSpace(cells[0]), map[string]string{"NumPy": strings.TrimSpace(cells[1]), "PyTorch": strings.TrimSpace(cells[2])}})
		}
	}
	return all
}

// dtypes gives opkit's speed over the faster of NumPy and PyTorch, for each call in each real dtype and bool
// where it has a vector kernel. A row's name is its dtype and call, as in "float16 add x=x y=y".
func (s *session) dtypes(w io.Writer) error {
	peers, err := s.startPythons("dtypes.py", "NumPy", "PyTorch")
	if err != nil {
		return err
	}
	defer peers.close()
	brief := *s
	brief.turn, brief.rounds = s.turn/4, max(s.rounds/3, 1)

	calls, dtypes := spellings(), (meta.Reals | meta.SetOf(attr.Bool)).List()
	cells, titles := make([][]string, len(calls)), []string{"Call"}
	var ratios []float64
	var slower []string
	for _, dtype := range dtypes {
		name := func(c spelling) string { return dtype.String() + " " + c.call }
		if !slices.ContainsFunc(calls, func(c spelling) bool { return s.only.MatchString(name(c)) }) {
			continue
		}
		titles = append(titles, dtype.String())
		err := s.withStock(dtype, 1024, func(stock stock) error {
			if err := stock.share(peers); err != nil {
				return err
			}
			for i, c := range calls {
				var ours, theirs float64
				if s.only.MatchString(name(c)) {
					if ours, theirs, err = brief.raceSpelling(c, stock, peers); err != nil {
						return fmt.Errorf("%s: %w", name(c), err)
					}
				}
				if cells[i] = append(cells[i], ratio(theirs, ours)); theirs > 0 {
					ratios = append(ratios, theirs/ours)
				}
				if theirs > 0 && theirs < ours {
					slower = append(slower, fmt.Sprintf("- %s: %s against %s", name(c), duration(ours), duration(theirs)))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if len(ratios) == 0 {
		return errors.New("no call was timed beside a peer; see -python and -rows")
	}
	header(w, titles...)
	for i, c := range calls {
		if strings.Join(cells[i], "") != "" {
			line(w, append([]string{c.call}, cells[i]...)...)
		}
	}
	fmt.Fprintf(w, "\nOf %d ratios, the geometric mean is %.2f and the lowest %.2f (%s). In %d, opkit is slower.\n\n%s\n",
		len(ratios), stat.GeometricMean(ratios, nil), slices.Min(ratios), peers.versions(), len(slower), strings.Join(slower, "\n"))
	return nil
}

// raceSpelling returns opkit's time and the faster peer's, which is 0 if either side cannot do the call.
func (s *session) raceSpelling(c spelling, stock stock, peers *pythons) (ours, theirs float64, err error) {
	op, args := stock.bind(c.call)
	if _, err := s.plugin.Explain(s.ctx, op, append(args, opkit.Pin(s.plugin.vector.Name))...); err != nil {
		return 0, 0, nil //nolint:nilerr // there is no such call, or no vector kernel for it
	}
	outs, err := s.plugin.Run(s.ctx, op, args...)
	if err != nil {
		return 0, 0, err
	}
	var outputs []any
	for _, out := range outs {
		defer out.Release()
		args, outputs = append(args, opkit.Into(out)), append(outputs, describe(out))
	}
	places, want, err := sample(outs[0])
	if err != nil {
		return 0, 0, err
	}
	f := field{{name: "opkit", time: timer(func() error { _, err := s.plugin.Run(s.ctx, op, args...); return err })}}
	for _, p := range peers.all {
		var got []float64
		if c.peers[p.name] != "" {
			err = p.ask(map[string]any{"do": "prepare", "spelling": c.peers[p.name], "outputs": outputs, "places": places}, &got)
		}
		if err == nil && got != nil {
			f, err = append(f, p.contender("")), samplesAgree(op, stock["x"].DType(), got, want)
		}
		if err != nil {
			return 0, 0, fmt.Errorf("%s: %w", p.name, err)
		}
	}
	if len(f) == 1 {
		return 0, 0, nil
	}
	t, err := s.race(f, 0)
	return t["opkit"], t.fastest("NumPy", "PyTorch"), err
}

func describe(t *opkit.Tensor) map[string]any {
	return map[string]any{"shape": append([]int{}, t.Shape()...), "dtype": t.DType().String()}
}

// sample returns some elements from all over t.
func sample(t *opkit.Tensor) (places []int, values []float64, err error) {
	const count = 257
	err = t.ReadBytes(func(data []byte) {
		for at := 0; at < t.Len(); at += 1 + t.Len()/count {
			places, values = append(places, at), append(values, attr.ScalarAt(t.DType(), data, at).Float())
		}
	})
	return places, values, err
}

// samplesAgree shows that a peer did the same work, and not that it is as accurate. Some add in the dtype itself.
func samplesAgree(op string, dtype attr.DataType, got, want []float64) error {
	limit := 1e-4
	switch {
	case dtype.IsFloat() && dtype.Size() == 2 && strings.Contains(op, "sum"):
		limit = 0.1
	case dtype.IsFloat() && dtype.Size() == 2:
		limit = 0.02
	}
	limit *= max(slices.Max(want), -slices.Min(want))
	for i, x := range got {
		if !(math.Abs(x-want[i]) <= limit) && !math.IsInf(want[i], 0) {
			return fmt.Errorf("sample %d is %g, and opkit's is %g", i, x, want[i])
		}
	}
	return nil
}

// stock is the tensors that dtypes.txt names.
type stock map[string]*opkit.Tensor

func (s *session) withStock(dtype attr.DataType, side int, use func(stock) error) error {
	var j job
	defer j.release()
	low, high, positive := -4.0, 4.0, 0.25
	switch {
	case dtype == attr.Bool:
		low, high, positive = -1, 2, 1
	case dtype.IsInteger() && dtype.IsSigned():
		low, high, positive = -100, 100, 1
	case dtype.IsInteger():
		low, high, positive = 0, 200, 1
	}
	matrix, all := []int{side, side}, stock{}
	for i, t := range []struct {
		name      string
		dims      []int
		dtype     attr.DataType
		low, high float64
	}{
		{"x", matrix, dtype, low, high}, {"y", matrix, dtype, low, high}, {"v", matrix[:1], dtype, low, high},
		{"p", matrix, dtype, positive, high}, {"s", matrix, dtype, 1, 7},
		{"m", matrix, attr.Bool, 0, 2}, {"i", matrix, attr.Int64, 0, float64(side)},
	} {
		drawn, err := j.hold(s.plugin.Uniform(s.ctx, t.dims, opkit.Attr("min", t.low), opkit.Attr("max", t.high), opkit.Attr("seed", i+1)))
		if err == nil && t.dtype == attr.Bool {
			drawn, err = j.hold(s.plugin.Cast(s.ctx, drawn, attr.Int32))
		}
		if err == nil {
			all[t.name], err = j.hold(s.plugin.Cast(s.ctx, drawn, t.dtype))
		}
		if err != nil {
			return err
		}
	}
	var err error
	if all["r"], err = j.hold(s.plugin.Randperm(s.ctx, side, opkit.Attr("seed", 1))); err != nil {
		return err
	}
	if all["c"], err = j.hold(s.plugin.Reshape(s.ctx, all["r"], []int{side, 1})); err != nil {
		return err
	}
	return use(all)
}

// share gives the peers copies.
func (all stock) share(peers *pythons) error {
	tensors := map[string]any{}
	for name, t := range all {
		source, path := describe(t), filepath.Join(peers.folder, name)
		if err := writeRaw(path, t); err != nil {
			return err
		}
		source["path"], tensors[name] = path, source
	}
	for _, p := range peers.all {
		if err := p.ask(map[string]any{"do": "load", "tensors": tensors}, new(any)); err != nil {
			return err
		}
	}
	return nil
}

func (all stock) bind(call string) (op string, args []opkit.Arg) {
	words := strings.Fields(call)
	for _, word := range words[1:] {
		switch name, value, _ := strings.Cut(word, "="); {
		case all[value] != nil:
			args = append(args, opkit.Input(name, all[value]))
		case value == "D":
			args = append(args, opkit.Attr(name, all["x"].DType()))
		default:
			args = append(args, opkit.Attr(name, value))
		}
	}
	return words[0], slices.Clip(args)
}

package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"

	"github.com/opkit/opkit"
)

// family is an op, and a way to shape about n elements for it.
type family struct {
	op, shape string
	dims      func(n int) []int
}

func (f family) String() string { return f.op + " " + f.shape }

func (s *session) families() (chosen []family) {
	side := func(n int) int { return 1 << (int(math.Log2(float64(n))) / 2) }
	vectors := []family{
		{shape: "N", dims: func(n int) []int { return []int{n} }},
		{shape: "odd", dims: func(n int) []int { return []int{n | 1} }},
	}
	matrices := []family{
		{shape: "square", dims: func(n int) []int { return []int{side(n), n / side(n)} }},
		{shape: "odd", dims: func(n int) []int { return []int{max(side(n)-1, 1), n/side(n) + 1} }},
		{shape: "3×N", dims: func(n int) []int { return []int{3, (n + 2) / 3} }},
		{shape: "N×3", dims: func(n int) []int { return []int{(n + 2) / 3, 3} }},
	}
	add := func(shapes []family, ops ...string) {
		for _, op := range ops {
			for _, f := range shapes {
				if f.op = op; s.only.MatchString(f.String()) {
					chosen = append(chosen, f)
				}
			}
		}
	}
	add(vectors, "add", "full")
	add(vectors[1:], "cast", "gelu", "concat", "argmax", "uniform", "gaussian", "randint", "randperm")
	add(matrices, "transpose", "rowwise_add", "rowwise_sum", "colwise_sum")
	add(matrices[1:2], "eye", "tril_indices", "softmax", "layer_norm")
	return chosen
}

// sweep times calls of 1 to 2^26 elements. It marks as a cliff each size at
// which an element costs over twice as much as at half the size.
func (s *session) sweep(w io.Writer) error {
	const largest, cliff = 26, 2
	titles := []string{"ns per element"}
	for power := 0; power <= largest; power += 2 {
		titles = append(titles, fmt.Sprintf("2^%d", power))
	}
	header(w, append(titles, "Cliffs")...)
	for _, f := range s.families() {
		cells, cliffs, before := []string{f.String()}, []string{}, math.Inf(1)
		for power := range largest + 1 {
			load := work(f.op, f.dims(1<<power)...)
			ns, err := s.timeElement(load, cliff*before)
			if err != nil {
				return err
			}
			if power%2 == 0 {
				cells = append(cells, fmt.Sprintf("%.3g", ns))
			}
			if ns > cliff*before {
				cliffs = append(cliffs, fmt.Sprintf("%.1f× at 2^%d", ns/before, power))
			}
			before = ns
		}
		line(w, append(cells, strings.Join(cliffs, ", "))...)
	}
	return nil
}

// timeElement returns w's time per element of its largest tensor. It tries again
// while that is over the limit, since a cliff stays and a neighbour's noise passes.
func (s *session) timeElement(w workload, limit float64) (ns float64, err error) {
	j, err := w.prepare(s.ctx, s.plugin.Runtime)
	if err != nil {
		return 0, err
	}
	defer j.release()
	elements := 1
	for _, t := range j.held {
		elements = max(elements, t.Len())
	}
	for range s.rounds {
		ns, err = timer(j.call)(s.turn/6, 0)
		if ns /= float64(elements); err != nil || ns <= limit {
			break
		}
	}
	return ns, err
}

// crossover finds the size from which the plugin beats the host's own plain
// Go, which is what a kernel's MinWork should be, and the size from which it is chosen.
func (s *session) crossover(w io.Writer) error {
	header(w, "Work", "The plugin wins from", "It is chosen from", "Worst loss by the choice")
	for _, f := range s.families() {
		wins, chosen, loss := 0, 0, 1.0
		for n := mega; n >= 16; n /= 2 {
			t, backend, err := s.raceHost(work(f.op, f.dims(n)...))
			if err != nil {
				return err
			}
			if t[s.plugin.vector.Name] < t["builtin"] && (wins == 0 || wins == 2*n) {
				wins = n
			}
			if backend != "builtin" {
				chosen = n
			}
			loss = max(loss, t[backend]/min(t["builtin"], t[s.plugin.vector.Name]))
		}
		line(w, f.String(), fmt.Sprint(wins), fmt.Sprint(chosen), ratio(loss, 1))
	}
	return nil
}

// raceHost times w in the host and in the plugin, and says which an unpinned call uses.
func (s *session) raceHost(w workload) (times, string, error) {
	var f field
	defer f.release()
	for _, backend := range []string{"builtin", s.plugin.vector.Name} {
		if _, err := s.enter(&f, backend, s.plugin, w, opkit.Pin(backend)); err != nil {
			return nil, "", err
		}
	}
	var why opkit.Explanation
	j, err := w.prepare(s.ctx, s.plugin.Runtime, opkit.Report(&why))
	if err != nil {
		return nil, "", err
	}
	j.release()
	runtime.GC()
	brief := *s
	brief.turn /= 30
	t, err := brief.race(f, 0)
	return t, why.Backend, err
}

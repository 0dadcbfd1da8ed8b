package main

import (
	"io"
	"math/rand/v2"

	"github.com/opkit/opkit"
)

// plainLoop is what a Go programmer would write for w.
func plainLoop(w workload) loop {
	rows, cols := w.dims[0], w.dims[len(w.dims)-1]
	random := rand.New(rand.NewPCG(1, 2))
	return map[string]loop{
		"add": func(z, x, y []float32) {
			for i := range z {
				z[i] = x[i] + y[i]
			}
		},
		"full": func(z, _, _ []float32) {
			for i := range z {
				z[i] = 1.5
			}
		},
		"uniform": func(z, _, _ []float32) {
			for i := range z {
				z[i] = 2*random.Float32() - 1
			}
		},
		"gaussian": func(z, _, _ []float32) {
			for i := range z {
				z[i] = float32(random.NormFloat64())
			}
		},
		"transpose": func(z, x, _ []float32) {
			for i := range rows {
				for j := range cols {
					z[j*rows+i] = x[i*cols+j]
				}
			}
		},
		"rowwise_add": func(z, x, y []float32) {
			for i := range rows {
				for j, v := range y {
					z[i*cols+j] = x[i*cols+j] + v
				}
			}
		},
		"rowwise_sum": func(z, x, _ []float32) {
			for i := range z {
				var sum float32
				for _, v := range x[i*cols:][:cols] {
					sum += v
				}
				z[i] = sum
			}
		},
		"colwise_sum": func(z, x, _ []float32) {
			clear(z)
			for i := range rows {
				for j, v := range x[i*cols:][:cols] {
					z[j] += v
				}
			}
		},
	}[w.op]
}

func plainCast(z []int32, x, _ []float32) {
	for i, v := range x {
		z[i] = int32(v)
	}
}

// generic compares the portable backend with plain loops.
func (s *session) generic(w io.Writer) error {
	header(w, "Work", "Plain loop", "generic's speed-up on one thread", "on all threads")
	for _, load := range []workload{
		work("add", mega), work("full", 4*mega), work("uniform", mega), work("gaussian", mega), work("cast", mega),
		work("transpose", 2048, 2048), work("transpose", 3, mega), work("transpose", mega, 3),
		work("rowwise_add", 2048, 2048), work("rowwise_sum", 2048, 2048), work("colwise_sum", 2048, 2048),
	} {
		if !s.only.MatchString(load.String()) {
			continue
		}
		t, err := s.raceLoop(load)
		if err != nil {
			return err
		}
		line(w, load.String(), duration(t["loop"]), ratio(t["loop"], t["one"]), ratio(t["loop"], t["all"]))
	}
	return nil
}

func (s *session) raceLoop(w workload) (times, error) {
	var f field
	defer f.release()
	j, err := s.enter(&f, "all", s.plugin, w, opkit.Pin("generic"))
	if err != nil {
		return nil, err
	}
	if _, err := s.enter(&f, "one", s.plugin, w, opkit.Pin("generic"), opkit.Threads(1)); err != nil {
		return nil, err
	}
	if w.op == "cast" {
		err = enterLoop(&f, "loop", j, plainCast)
	} else {
		err = enterLoop(&f, "loop", j, plainLoop(w))
	}
	if err == nil {
		err = f.check(w)
	}
	if err != nil {
		return nil, err
	}
	return s.race(f, 0)
}

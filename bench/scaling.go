package main

import (
	"fmt"
	"io"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
)

// versus races variants of a workload through the plugin, and returns their times in order.
func (s *session) versus(variants ...workload) ([]float64, error) {
	var f field
	defer f.release()
	for i, w := range variants {
		if _, err := s.enter(&f, fmt.Sprint(i), s.plugin, w); err != nil {
			return nil, err
		}
	}
	t, err := s.race(f, 0)
	ns := make([]float64, len(f))
	for i, c := range f {
		ns[i] = t[c.name]
	}
	return ns, err
}

// wide compares float64 with float32. Doubling float32's size shows what is due to the caches.
func (s *session) wide(w io.Writer) error {
	header(w, "Work", "float32", "float64", "Ratio", "Against float32 of as many bytes")
	for _, narrow := range s.largeCoreWork() {
		if narrow.dtype != attr.Float32 {
			continue
		}
		ns, err := s.versus(narrow, narrow.as(attr.Float64), narrow.times(2))
		if err != nil {
			return err
		}
		line(w, narrow.String(), duration(ns[0]), duration(ns[1]), ratio(ns[1], ns[0]), ratio(ns[1], ns[2]))
	}
	return nil
}

// growth times the table's work at larger sizes, and sees what memory the largest needs.
func (s *session) growth(w io.Writer) error {
	header(w, "Work", "ps per byte", "at 5×", "at 10×", "Tensors at 10×", "Arena beyond them", "Backend's own")
	for _, base := range s.largeCoreWork() {
		cells, err := s.grow(base)
		if err != nil {
			return err
		}
		line(w, cells...)
	}
	return nil
}

func (s *session) grow(base workload) ([]string, error) {
	h, err := s.openPlugins()
	if err != nil {
		return nil, err
	}
	defer h.Close()
	cells, bytes := []string{base.String()}, 0
	for _, factor := range []int{1, 5, 10} {
		j, err := base.times(factor).prepare(s.ctx, h.Runtime)
		if err != nil {
			return nil, err
		}
		ns, err := timer(j.call)(2*s.turn, 0)
		if err != nil {
			return nil, err
		}
		bytes = bytesOf(j.held)
		cells = append(cells, fmt.Sprintf("%.1f", 1000*ns/float64(bytes)))
		j.release()
	}
	own, err := memoryOf(h.vector.Pid, "status", "RssAnon")
	return append(cells, megabytes(bytes), megabytes(h.Stats().Memory.Peak-bytes), megabytes(own)), err
}

func bytesOf(tensors []*opkit.Tensor) (bytes int) {
	for _, t := range tensors {
		bytes += t.Len() * t.DType().Size()
	}
	return bytes
}

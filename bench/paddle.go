package main

import (
	"fmt"
	"io"
	"path/filepath"
	"runtime"

	"gonum.org/v1/gonum/stat"

	"github.com/opkit/opkit/paddle"
)

const paddlePredictor = "Paddle's predictor"

// paddlePrograms times the networks that paddle/internal/conformance/zoo/export.py has saved.
func (s *session) paddlePrograms(w io.Writer) error {
	paths, _ := filepath.Glob(filepath.Join(s.zoo, "paddle", "networks", "*", "model.json"))
	if len(paths) == 0 {
		return fmt.Errorf("there are no Paddle programs in %s (make bench saves them)", s.zoo)
	}
	peers, err := s.startPythons("predictor.py", paddlePredictor)
	if err != nil {
		return err
	}
	defer peers.close()
	header(w, "Model", "Speed-up", ours, paddlePredictor)
	var speedUps []float64
	for _, path := range paths {
		m := model{name: filepath.Base(filepath.Dir(path)), folder: filepath.Dir(path)}
		if !s.only.MatchString(m.name) {
			continue
		}
		t, err := s.timePaddleProgram(m, path, peers)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		line(w, m.name, ratio(t[paddlePredictor], t[ours]), duration(t[ours]), duration(t[paddlePredictor]))
		if t[paddlePredictor] > 0 {
			speedUps = append(speedUps, t[paddlePredictor]/t[ours])
		}
	}
	if len(speedUps) > 0 {
		fmt.Fprintf(w, "\nGeometric mean of %d models: **%.2f**.\n", len(speedUps), stat.GeometricMean(speedUps, nil))
	}
	s.describeSoftware(w, peers)
	return nil
}

func (s *session) timePaddleProgram(m model, path string, peers *pythons) (times, error) {
	var f field
	defer f.release()
	l, err := s.readInputs(s.plugin, m)
	if err != nil {
		return nil, err
	}
	f = append(f, contender{name: ours, time: timer(l.run), release: l.release})
	if l.program, err = paddle.LoadFile(s.ctx, l.rt, path); err != nil {
		return nil, err
	} else if err := l.run(); err != nil {
		return nil, err
	} else if err := peers.enterModel(&f, m); err != nil {
		return nil, err
	}
	runtime.GC() // so that no collection runs in somebody's turn
	longer := *s
	longer.turn *= 3
	return longer.race(f, 0)
}

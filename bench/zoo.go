package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/onnx"
	"github.com/opkit/opkit/tensorio"
)

// The contenders for whole models.
const (
	ours            = "opkit"
	oursReduced     = "opkit, bfloat16"
	onnxRuntime     = "ONNX Runtime"
	openVINO        = "OpenVINO, float32"
	openVINOReduced = "OpenVINO, bfloat16"
)

// class is the models that share a mean.
type class string

const (
	floatModels     class = "float models"
	quantisedModels class = "quantised models"
	otherModels     class = "other models"
)

// model is a folder that onnx/internal/conformance/zoo/fetch.py has written.
type model struct {
	name, folder string
	class        class
}

func (m model) path() string { return filepath.Join(m.folder, "model.onnx") }

func (s *session) model(name string) model {
	m := model{name, filepath.Join(s.zoo, name), floatModels}
	if strings.HasPrefix(name, "other/") {
		m.class = otherModels
	} else if _, err := os.Stat(filepath.Join(m.folder, "0", "float.npz")); err == nil {
		m.class = quantisedModels
	}
	return m
}

// chosenModels gives those that -rows matches.
func (s *session) chosenModels() (chosen []model, _ error) {
	found := false
	for _, depth := range []string{"*", "other/*"} {
		paths, _ := filepath.Glob(filepath.Join(s.zoo, depth, "model.onnx"))
		for _, path := range paths {
			name, err := filepath.Rel(s.zoo, filepath.Dir(path))
			if found = true; err != nil {
				return nil, err
			} else if s.only.MatchString(name) {
				chosen = append(chosen, s.model(name))
			}
		}
	}
	if !found {
		return nil, fmt.Errorf("there are no models in %s (make bench fetches them)", s.zoo)
	}
	return chosen, nil
}

// loaded is a model in a Runtime, with its first set of inputs.
type loaded struct {
	ctx     context.Context
	rt      *opkit.Runtime
	program *opkit.Program
	inputs  map[string]*opkit.Tensor
	args    []opkit.Arg
}

// readInputs gives a model that is yet to be loaded.
func (s *session) readInputs(h host, m model) (*loaded, error) {
	inputs, err := tensorio.LoadAll(h.Runtime, filepath.Join(m.folder, "0", "inputs.npz"))
	l := &loaded{ctx: s.ctx, rt: h.Runtime, inputs: inputs}
	for name, t := range inputs {
		l.args = append(l.args, opkit.Input(name, t))
	}
	return l, err
}

// load includes the first run, which packs the weights.
func (l *loaded) load(m model) (err error) {
	if l.program, err = onnx.LoadFile(l.ctx, l.rt, m.path()); err != nil {
		return err
	}
	return l.run()
}

func (s *session) load(h host, m model) (*loaded, error) {
	l, err := s.readInputs(h, m)
	if err != nil {
		return nil, err
	}
	return l, l.load(m)
}

func (l *loaded) run() error { return l.runOn(l.args) }

func (l *loaded) runOn(args []opkit.Arg) error {
	outputs, err := l.program.Run(l.ctx, args...)
	releaseAll(outputs)
	return err
}

func (l *loaded) release() {
	if l.program != nil {
		l.program.Close()
	}
	for _, t := range l.inputs {
		t.Release()
	}
}

func releaseAll(tensors []*opkit.Tensor) {
	for _, t := range tensors {
		t.Release()
	}
}

// enterModel adds the engines that can run m to the field.
func (peers *pythons) enterModel(f *field, m model) error {
	for _, p := range peers.all {
		var able bool
		if err := p.ask(map[string]any{"do": "prepare", "folder": m.folder}, &able); err != nil {
			return err
		} else if able {
			*f = append(*f, p.contender(""))
		}
	}
	return nil
}

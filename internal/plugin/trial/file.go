package trial

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/standard"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

const fileVersion = 1

// Saved is a Sample as a file has it, in JSON.
type Saved struct {
	Version  int               `json:"opkit_trial_call"`
	Op       string            `json:"op"`
	Standard bool              `json:"standard"`
	Served   bool              `json:"served"`
	Rounds   bool              `json:"bfloat16"` // the host allowed that precision
	Attrs    map[string]string `json:"attrs"`
	In       []*savedTensor    `json:"inputs"` // null for one that is absent
	Out      []*savedTensor    `json:"outputs"`
}

type savedTensor struct {
	DType    string   `json:"dtype"`
	Dims     []int    `json:"shape"`
	Layout   string   `json:"layout"`
	LoD      meta.LoD `json:"lod,omitempty"`
	Constant bool     `json:"constant,omitempty"`
	Data     []byte   `json:"data"`
}

// Save writes the sample to a new temporary file, which only its user can read, and returns the path.
func (s *Sample) Save(precision attr.DataType) (string, error) {
	saved := Saved{fileVersion, s.Op, s.Standard, s.Served, precision == attr.BFloat16, map[string]string{}, saveTensors(s.Call.In), saveTensors(s.Call.Out)}
	for name, value := range s.given() {
		saved.Attrs[name] = value.String()
	}
	file, err := os.CreateTemp("", "opkit-trial-*.json")
	if err != nil {
		return "", err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(saved), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

func saveTensors(tensors []kernelapi.Tensor) []*savedTensor {
	saved := make([]*savedTensor, len(tensors))
	for i, t := range tensors {
		if t.Present() {
			saved[i] = &savedTensor{t.DType.String(), t.Dims, t.Layout.String(), t.LoD, t.Constant != 0, t.Data}
		}
	}
	return saved
}

// Read reads what Save has written.
func Read(path string) (*Saved, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var saved Saved
	switch err := json.NewDecoder(file).Decode(&saved); {
	case err != nil:
		return nil, fmt.Errorf("%s is not a call that a trial has saved: %w", path, err)
	case saved.Version == 0:
		return nil, fmt.Errorf("%s is not a call that a trial has saved", path)
	case saved.Version != fileVersion:
		return nil, fmt.Errorf("%s has the format %d, and this release reads only %d", path, saved.Version, fileVersion)
	}
	return &saved, nil
}

// Precision is the least that the host allowed.
func (saved *Saved) Precision() attr.DataType {
	if saved.Rounds {
		return attr.BFloat16
	}
	return attr.Float32
}

// Sample checks the call against its op, which is a standard one or else the backend's own.
func (saved *Saved) Sample(d *engine.Description) (*Sample, error) {
	s := &Sample{Key: Key{Op: saved.Op, Standard: saved.Standard}, Served: saved.Served}
	if s.Standard {
		s.Definition = standard.Ops()[s.Op]
	}
	if own := (&Examiner{Description: d}).own(s.Key); own != nil {
		s.Definition = &own.Op
	} else if s.Definition == nil {
		return nil, fmt.Errorf("neither opkit nor the backend defines the op %.64q", s.Op)
	}
	op := s.Definition
	for name, text := range saved.Attrs {
		i := op.AttrIndex(name)
		if i < 0 {
			return nil, fmt.Errorf("%s has no attribute %.64q", op.Name, name)
		}
		value, err := attr.Parse(op.Attrs[i].Kind, text)
		if err != nil {
			return nil, op.Blame(name, err)
		}
		s.Call.Attrs = append(s.Call.Attrs, meta.NamedAttr{Name: name, Value: value})
	}
	var badIn, badOut error
	s.Call.In, badIn = loadTensors(saved.In)
	s.Call.Out, badOut = loadTensors(saved.Out)
	if err := errors.Join(badIn, badOut); err != nil {
		return nil, err
	}
	c, err := cases.New(op, s.Call.In, s.given())
	if err != nil {
		return nil, err
	}
	for i := range c.In {
		if spec := op.InputAt(i); !spec.MetaOnly && c.In[i].Present() && len(c.In[i].Data) != cases.Size(&c.In[i].Tensor) {
			return nil, op.Blame(spec.Name, errors.New("its data is missing"))
		}
	}
	s.Call.Op, s.Call.Attrs = op.Name, c.Attrs
	return s, nil
}

func loadTensors(saved []*savedTensor) ([]kernelapi.Tensor, error) {
	tensors := make([]kernelapi.Tensor, len(saved))
	for i, from := range saved {
		if from == nil {
			continue
		}
		dtype, badDType := attr.ParseDataType(from.DType)
		layout, badLayout := attr.ParseLayout(from.Layout)
		t := kernelapi.Tensor{Tensor: meta.Tensor{DType: dtype, Dims: from.Dims, Layout: layout, LoD: from.LoD}, Data: from.Data}
		if err := errors.Join(badDType, badLayout, t.Check(meta.Config{Runtime: true}), t.LoD.Check(t.Dims)); err != nil {
			return nil, err
		}
		if size := cases.Size(&t.Tensor); t.Data != nil && len(t.Data) != size {
			return nil, fmt.Errorf("a tensor of %v has %d bytes; want %d", t.Tensor, len(t.Data), size)
		}
		if from.Constant {
			t.Constant = 1
		}
		tensors[i] = t
	}
	return tensors, nil
}

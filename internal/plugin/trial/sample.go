package trial

import (
	"slices"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/check/cases"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

// Sample is a copy of a real call, which shares no memory with it.
type Sample struct {
	Key
	Definition *meta.Op
	Call       kernelapi.Call
	// Served says that the outputs have the serving kernel's results, which took it Elapsed.
	Served  bool
	Elapsed time.Duration

	copying time.Duration
}

// Copy takes a sample of a call that is about to run.
func Copy(key Key, op *meta.Op, call *kernelapi.Call) *Sample {
	start := time.Now()
	s := &Sample{Key: key, Definition: op, Call: kernelapi.Call{Op: call.Op, Attrs: slices.Clone(call.Attrs)}}
	for _, t := range call.In {
		s.Call.In = append(s.Call.In, kernelapi.Tensor{Tensor: t.Clone(), Data: slices.Clone(t.Data), Constant: t.Constant})
	}
	for _, t := range call.Out {
		s.Call.Out = append(s.Call.Out, kernelapi.Tensor{Tensor: t.Clone()})
	}
	for i, a := range s.Call.Attrs {
		if a.Value.Kind() == attr.KindIntArray { // it may lie in a plan, which is reused
			s.Call.Attrs[i].Value = attr.Of(attr.Ints(slices.Clone(meta.AttrAs[attr.IntArray](call.Attrs, a.Name).Values)...))
		}
	}
	s.copying = time.Since(start)
	return s
}

// AddResults copies the outputs of the call, which has now run.
func (s *Sample) AddResults(call *kernelapi.Call, elapsed time.Duration) {
	start := time.Now()
	for i := range s.Call.Out {
		s.Call.Out[i].Data = slices.Clone(call.Out[i].Data)
	}
	s.Served, s.Elapsed, s.copying = true, elapsed, s.copying+time.Since(start)
}

// given returns the attributes that are not at their defaults.
func (s *Sample) given() attr.Map {
	given := attr.Map{}
	for _, a := range s.Call.Attrs {
		if i := s.Definition.AttrIndex(a.Name); i < 0 || !a.Value.Equal(s.Definition.Attrs[i].Default) {
			given[a.Name] = a.Value
		}
	}
	return given
}

func sizeOf(call *kernelapi.Call) (size int) {
	for i := range call.In {
		size += len(call.In[i].Data)
	}
	for i := range call.Out {
		size += cases.Size(&call.Out[i].Tensor)
	}
	return size
}

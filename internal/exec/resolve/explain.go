package resolve

import (
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/registry"
)

// Explanation says which backend takes a call, and why. The host API's explains the fields.
type Explanation struct {
	Backend    string
	Reason     string
	Key        registry.Key
	Work       int
	Inserted   []string
	Candidates []registry.Candidate
}

func (a *attempt) explain(step *Step) {
	if a.explanation == nil {
		return
	}
	kernel, query, choice := step.Choice.Kernel, step.Query, step.Choice
	e := Explanation{Backend: kernel.Backend, Key: kernel.Key, Work: query.Work, Inserted: append([]string{}, a.inserted...)}
	if a.convertedFrom != attr.AnyLayout { // speak of the call that the user made
		query.Layout, choice.Convert = a.convertedFrom, true
		e.Inserted = append(e.Inserted, "transfer_layout from "+query.Layout.String()+" to "+kernel.Layout.String()+" and back")
	}
	e.Key.Layout, e.Candidates = query.Layout, step.Entry.Explain(&query, choice)
	for _, c := range e.Candidates {
		if c.Chosen {
			e.Reason = c.Reason
		}
	}
	*a.explanation = e
}

func (a *attempt) explainView(c *inferred) {
	const host, reason = "host", "the output shares its input's memory, so no kernel runs"
	if a.explanation != nil {
		*a.explanation = Explanation{
			Backend: host, Reason: reason, Inserted: []string{},
			Key:        registry.Key{Op: c.Entry.Op.Name, DType: c.query.DType, Layout: c.query.Layout, Backend: host},
			Candidates: []registry.Candidate{{Backend: host, Chosen: true, Reason: reason}},
		}
	}
}

// WhyNotBest says why the step is not on the backend of the highest priority. It is empty if it is.
func (s *Step) WhyNotBest() string {
	if best := s.Entry.Explain(&s.Query, s.Choice)[0]; !best.Chosen {
		return best.Backend + ": " + best.Reason
	}
	return ""
}

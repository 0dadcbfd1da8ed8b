package opkit

import (
	"context"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

// Explanation says which backend takes a call, and why.
type Explanation struct {
	// Backend is "host" for an op, such as reshape, that needs no kernel.
	Backend    string               `json:"backend"`
	Reason     string               `json:"reason"`
	Key        registry.Key         `json:"key"`        // of the call; the kernel's layout may differ
	Work       int                  `json:"work"`       // the call's size, as compared with a kernel's minimum
	Inserted   []string             `json:"inserted"`   // the casts and conversions around the kernel
	Candidates []registry.Candidate `json:"candidates"` // best first
}

// Explain says where Run would send a call, without running it. Inputs may come
// from InputMeta. If no kernel fits, the *registry.NotFoundError has the reasons.
func (rt *Runtime) Explain(ctx context.Context, op string, args ...Arg) (Explanation, error) {
	return persist(ctx, rt, op, func(f *frame) (Explanation, error) { return f.explain(ctx, op, args) })
}

func (f *frame) explain(ctx context.Context, op string, args []Arg) (Explanation, error) {
	if err := f.bind(op, true, nil, nil, args); err != nil {
		return Explanation{}, err
	}
	if err := f.infer(ctx); err != nil {
		return Explanation{}, err
	}
	if f.call.Op.View {
		return f.explainView(), nil
	}
	choice, err := f.probe(ctx)
	switch {
	case err != nil:
		return Explanation{}, err
	case choice.Convert:
		return f.explainConverted(ctx, choice.Kernel.Layout)
	}
	return f.explanation(choice), nil
}

// probe chooses a kernel as dispatch would, asking those that may decline. One
// for another layout is asked by the probe of the converted call.
func (f *frame) probe(ctx context.Context) (registry.Choice, error) {
	f.request.Probe = true
	for i, m := range f.call.In {
		if m != nil && m.DType != f.call.Promoted && f.call.Op.InputAt(i).Promote {
			cast := *m
			cast.DType, f.call.In[i] = f.call.Promoted, &cast
			f.noteCast(i, m)
		}
	}
	var lost *BackendLostError
	for {
		choice, err := f.entry.Select(&f.query)
		if err != nil {
			return choice, err
		}
		r := choice.Kernel.Handle.(*route)
		if !r.declines || choice.Convert {
			return choice, nil
		}
		if err = f.cross(ctx, r); err == nil {
			return choice, nil
		}
		if err = f.ruleOut(choice.Kernel, err, &lost); err == nil {
			err = f.refreshTable()
		}
		if err != nil {
			return choice, err
		}
	}
}

func (f *frame) noteCast(input int, from *meta.Tensor) {
	f.inserted = append(f.inserted, "cast "+f.call.Op.InputAt(input).Name+" from "+from.DType.String()+" to "+f.call.Promoted.String())
}

func (f *frame) explanation(choice registry.Choice) Explanation {
	k, query := choice.Kernel, f.query
	if f.convertedFrom != attr.AnyLayout { // speak of the call that the user made
		query.Layout, choice.Convert = f.convertedFrom, true
	}
	e := Explanation{Backend: k.Backend, Key: k.Key, Work: query.Work, Inserted: append([]string{}, f.inserted...), Candidates: f.entry.Explain(&query, choice)}
	e.Key.Layout = query.Layout
	if choice.Convert {
		e.Inserted = append(e.Inserted, "transfer_layout from "+query.Layout.String()+" to "+k.Layout.String()+" and back")
	}
	for _, c := range e.Candidates {
		if c.Chosen {
			e.Reason = c.Reason
		}
	}
	return e
}

func (f *frame) explainView() Explanation {
	const host, reason = "host", "the output shares its input's memory, so no kernel runs"
	return Explanation{
		Backend: host, Reason: reason, Inserted: []string{},
		Key:        registry.Key{Op: f.call.Op.Name, DType: f.query.DType, Layout: f.query.Layout, Backend: host},
		Candidates: []registry.Candidate{{Backend: host, Chosen: true, Reason: reason}},
	}
}

package registry_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

func kernel(dtype attr.DataType, layout attr.Layout, minWork int) registry.Kernel {
	return registry.Kernel{Key: registry.Key{Op: "scale", DType: dtype, Layout: layout}, MinWork: minWork}
}

func entry(t *testing.T) *registry.Entry {
	old := kernel(attr.Int8, attr.AnyLayout, 0)
	old.Knows = func(name string) bool { return name != "bias" }
	e, err := registry.New(meta.Ops(), []registry.Backend{
		{Name: "builtin", Linked: true, Kernels: []registry.Kernel{
			kernel(attr.Float32, attr.AnyLayout, 0), kernel(attr.Float64, attr.AnyLayout, 0), kernel(attr.Int8, attr.AnyLayout, 0),
		}},
		{Name: "generic", Priority: 10, Kernels: []registry.Kernel{kernel(attr.Float32, attr.AnyLayout, 0), kernel(attr.Float64, attr.AnyLayout, 0)}},
		{Name: "zippy", Priority: 100, Kernels: []registry.Kernel{kernel(attr.Float32, attr.AnyLayout, 0), old, kernel(attr.Int32, attr.NHWC, 0)}},
		{Name: "fast", Priority: 100, Kernels: []registry.Kernel{
			kernel(attr.Float32, attr.AnyLayout, 50), kernel(attr.Float32, attr.NHWC, 50), kernel(attr.Float64, attr.NHWC, 0),
		}},
		{Name: "future", Priority: 200, Unavailable: "it needs avx512", Kernels: []registry.Kernel{kernel(attr.Float32, attr.AnyLayout, 0)}},
	}).Lookup("scale")
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestSelect(t *testing.T) {
	const big, f32, f64, nchw, nhwc = 1000, attr.Float32, attr.Float64, attr.NCHW, attr.NHWC
	lostFast := []registry.Refusal{{Backend: "fast", Reason: "it died"}}
	for _, c := range []struct {
		name              string
		query             registry.Query
		backend           string
		layout            attr.Layout
		convert, fallback bool
		loser, reason     string
	}{
		{name: "ties go by name", query: registry.Query{DType: f32, Layout: nchw, Work: big}, backend: "fast", loser: "zippy", reason: "later by name"},
		{name: "ineligible", query: registry.Query{DType: f32, Layout: nchw, Work: big}, backend: "fast", loser: "future", reason: "avx512"},
		{name: "exact layout", query: registry.Query{DType: f32, Layout: nhwc, Work: big}, backend: "fast", layout: nhwc, loser: "generic", reason: "priority (10)"},
		{name: "small", query: registry.Query{DType: f32, Layout: nchw, Work: 49}, backend: "builtin", loser: "fast", reason: "minimum 50"},
		{name: "at the minimum", query: registry.Query{DType: f32, Layout: nchw, Work: 50}, backend: "fast", loser: "builtin", reason: "priority (0)"},
		{name: "small but pinned", query: registry.Query{DType: f32, Layout: nchw, Pin: "fast"}, backend: "fast", loser: "builtin", reason: "pinned to fast"},
		{name: "small in a Program", query: registry.Query{DType: f32, Layout: nchw, InProgram: true}, backend: "fast", loser: "builtin", reason: "priority"},
		{name: "unaccelerated in a Program", query: registry.Query{DType: f64, Layout: nchw, Work: big, InProgram: true}, backend: "builtin", fallback: true, loser: "generic", reason: "Program"},
		{name: "a fit beats a conversion", query: registry.Query{DType: f64, Layout: nchw, Convertible: true}, backend: "generic", fallback: true, loser: "fast", reason: "NHWC"},
		{name: "conversion", query: registry.Query{DType: attr.Int32, Layout: nchw, Convertible: true}, backend: "zippy", layout: nhwc, convert: true, loser: "fast", reason: "not for int32"},
		{name: "preference", query: registry.Query{DType: f32, Layout: nchw, Work: big, Prefer: "generic"}, backend: "generic", loser: "fast", reason: "prefers generic"},
		{name: "preference falls back", query: registry.Query{DType: attr.Int8, Layout: nchw, Prefer: "generic"}, backend: "zippy", fallback: true, loser: "generic", reason: "not for int8"},
		{name: "unknown attribute", query: registry.Query{DType: attr.Int8, Layout: nchw, Changed: 1 << 1}, backend: "builtin", fallback: true, loser: "zippy", reason: "attribute bias"},
		{name: "known attribute", query: registry.Query{DType: attr.Int8, Layout: nchw, Changed: 1 << 0}, backend: "zippy", loser: "builtin", reason: "priority"},
		{name: "refusal", query: registry.Query{DType: f32, Layout: nchw, Work: big, Refusals: lostFast}, backend: "zippy", fallback: true, loser: "fast", reason: "it died"},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := entry(t)
			got, err := e.Select(&c.query)
			if err != nil {
				t.Fatal(err)
			}
			if got.Kernel.Backend != c.backend || got.Kernel.Layout != c.layout || got.Convert != c.convert || got.Fallback != c.fallback {
				t.Errorf("got %v, convert %t, fallback %t", got.Kernel.Key, got.Convert, got.Fallback)
			}
			for _, candidate := range e.Explain(&c.query, got) {
				if candidate.Chosen != (candidate.Backend == c.backend) || candidate.Reason == "" ||
					candidate.Backend == c.loser && !strings.Contains(candidate.Reason, c.reason) {
					t.Errorf("wrong explanation: %+v", candidate)
				}
			}
		})
	}
}

func TestMissesSayWhatExists(t *testing.T) {
	e := entry(t)
	miss := func(q registry.Query) error {
		_, err := e.Select(&q)
		return err
	}
	_, typo := registry.New(meta.Ops(), nil).Lookup("Subtrct")
	for want, err := range map[string]error{
		"the nearest is subtract":                typo,
		"(scale, uint8, NCHW): future: it needs": miss(registry.Query{DType: attr.Uint8, Layout: attr.NCHW}),
		"for int8, float32, float64, but not":    miss(registry.Query{DType: attr.Uint8, Layout: attr.NCHW}),
		"could run on zippy or builtin":          miss(registry.Query{DType: attr.Int8, Layout: attr.NCHW, Pin: "fast"}),
		"the backends are future, fast":          miss(registry.Query{DType: attr.Int8, Layout: attr.NCHW, Pin: "gpu"}),
		"its kernel is for NHWC, not NCHW":       miss(registry.Query{DType: attr.Int32, Layout: attr.NCHW}),
	} {
		if !errors.Is(err, registry.ErrNotFound) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want a miss that says %q", err, want)
		}
	}
}

package registry_test

import (
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
	"github.com/opkit/opkit/registry"
)

func TestRanking(t *testing.T) {
	plain := kernel(attr.Float32, attr.AnyLayout, 50)
	featured, reduced := plain, plain
	featured.Features, reduced.Precision = []string{"x", "y"}, attr.BFloat16
	with := func(name string, priority int, k registry.Kernel, features ...string) registry.Backend {
		return registry.Backend{Name: name, Priority: priority, Linked: name == "linked", Features: features, Kernels: []registry.Kernel{k}}
	}
	for _, c := range []struct {
		winner, loser registry.Backend
		work          int
		reason        string
	}{
		{with("b", 100, plain, "x"), with("a", 100, plain), 50, "fewer CPU features"},
		{with("b", 100, featured), with("a", 100, plain, "x"), 50, "fewer CPU features"},
		{with("a", 100, plain, "x", "y"), with("b", 100, featured, "x"), 50, "later by name"},
		{with("b", 101, plain), with("a", 100, featured), 50, "priority (100)"},
		{with("b", 100, reduced), with("a", 100, featured), 50, "does not reduce its precision"},
		{with("linked", 100, plain), with("a", 110, plain), 3199, "minimum 3200"},
		{with("a", 110, plain), with("linked", 100, plain), 3200, "priority (100)"},
		{with("a", 200, plain), with("linked", 100, plain), 50, "priority (100)"},
	} {
		e, err := registry.New(meta.Ops(), []registry.Backend{c.loser, c.winner}).Lookup("scale")
		if err != nil {
			t.Fatal(err)
		}
		q := &registry.Query{DType: attr.Float32, Layout: attr.NCHW, Work: c.work}
		choice, err := e.Select(q)
		if err != nil {
			t.Fatal(err)
		}
		for _, got := range e.Explain(q, choice) {
			if won := got.Backend == c.winner.Name; got.Chosen != won || !won && !strings.Contains(got.Reason, c.reason) {
				t.Errorf("got %+v; want %s to lose for %q", got, c.loser.Name, c.reason)
			}
		}
	}
}

package cases

import (
	"bytes"
	"slices"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kernelapi"
	"github.com/opkit/opkit/meta"
)

func opNamed(t *testing.T, name string) *meta.Op {
	t.Helper()
	for _, op := range meta.Ops() {
		if op.Name == name {
			return op
		}
	}
	t.Fatalf("there is no op %s", name)
	return nil
}

// For leaves out what it cannot parse, so a misspelt line would otherwise go unseen.
func TestEveryLineIsACaseForSomeDType(t *testing.T) {
	all := modelCases()
	for name, lines := range allLines() {
		all[name] = append(all[name], lines...)
	}
	for name, lines := range all {
		op := opNamed(t, name)
		for _, line := range lines {
			for _, text := range expand(line) {
				if !slices.ContainsFunc(attr.DataTypes(), func(dtype attr.DataType) bool {
					c, err := Parse(op, dtype, text)
					return err == nil && c.KeyDType == dtype
				}) {
					_, err := Parse(op, attr.Float32, text)
					t.Errorf("%s %s suits no dtype; with float32: %v", name, text, err)
				}
			}
		}
	}
}

func TestQuickCasesAreSmall(t *testing.T) {
	for name := range allLines() {
		op := opNamed(t, name)
		for _, dtype := range op.DTypes.List() {
			if c := Quick(op, dtype, attr.AnyLayout); c == nil || c.Work > 1<<16 {
				t.Errorf("%s has no small first case for %v", name, dtype)
			}
		}
	}
}

func TestExpand(t *testing.T) {
	got := expand("N={1..2} x=[$N] y={[],[3,$N]~0..9}")
	want := []string{"x=[1] y=[]", "x=[1] y=[3,1]~0..9", "x=[2] y=[]", "x=[2] y=[3,2]~0..9"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTextAndSeedRepeatACase(t *testing.T) {
	op := opNamed(t, "scale")
	c := Quick(op, attr.Float16, attr.AnyLayout)
	again, err := Parse(op, attr.Undefined, c.Text)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(again.Fill(1).In[0].Data, c.In[0].Data) {
		t.Error("the same seed gave other data")
	}
	if bytes.Equal(again.Fill(2).In[0].Data, c.In[0].Data) {
		t.Error("another seed gave the same data")
	}
}

func TestDomains(t *testing.T) {
	for domain, want := range map[string][2]int32{"-3..4": {-3, 3}, "positive": {1, 99}, "ties": {0, 3}} {
		c, err := Parse(opNamed(t, "scale"), attr.Int32, "x=[5000]~"+domain)
		if err != nil {
			t.Fatal(err)
		}
		x := kernelapi.Values[int32](c.Fill(1).In[0])
		if got := [2]int32{slices.Min(x), slices.Max(x)}; got != want {
			t.Errorf("~%s spans %v, want %v", domain, got, want)
		}
	}
}

func TestArgs(t *testing.T) {
	c, err := Parse(opNamed(t, "scale"), attr.Int8, "x=:[1,-2] scale=3")
	if err != nil {
		t.Fatal(err)
	}
	if got, exact := c.Fill(1).Args(); got != "x='int8:[1,-2]' scale=3" || !exact {
		t.Errorf("got %s, %v", got, exact)
	}
}

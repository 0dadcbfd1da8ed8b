package probe

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
)

// The header numbers these by their order, and libraries that were built with it depend on the numbers.
func TestTheHeaderNumbersDTypesAndLayoutsAsGoDoes(t *testing.T) {
	header, err := os.ReadFile("../../opkit.h")
	if err != nil {
		t.Fatal(err)
	}
	names := func(first string) []string {
		enum := regexp.MustCompile(`OPKIT_` + first + `,[^}]*`).Find(header)
		return strings.Fields(strings.NewReplacer("OPKIT_", "", ",", "").Replace(string(enum)))
	}
	dtypes, layouts := names("UNDEFINED"), names("ANY_LAYOUT")
	if len(dtypes) != len(attr.DataTypes())+1 || attr.Layout(len(layouts)).Valid() {
		t.Fatalf("the header has only %v and %v", dtypes, layouts)
	}
	for i, name := range dtypes {
		if want := attr.DataType(i).String(); !strings.EqualFold(name, want) {
			t.Errorf("dtype %d is %s; want %s", i, name, want)
		}
	}
	for i, name := range layouts[1:] {
		if want := attr.Layout(i + 1).String(); name != want {
			t.Errorf("layout %d is %s; want %s", i+1, name, want)
		}
	}
}

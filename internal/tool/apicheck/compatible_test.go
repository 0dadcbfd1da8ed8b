package apicheck

import (
	"go/types"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/opkit/opkit/internal/check/snapshot"
)

func TestAPIStaysCompatible(t *testing.T) {
	var current []string
	for _, pkg := range publicPackages(t) {
		current = append(current, features(pkg)...)
	}
	snapshot.Check(t, "released.txt", current)
}

// go doc does not look through an alias, or a type that is defined over another, so the comment must.
func TestGoDocShowsTheMembersOfBorrowedTypes(t *testing.T) {
	for _, pkg := range publicPackages(t) {
		for _, name := range pkg.Scope().Names() {
			object, isType := pkg.Scope().Lookup(name).(*types.TypeName)
			if !isType || !object.Exported() {
				continue
			}
			members := borrowedMembers(object)
			if len(members) == 0 {
				continue
			}
			doc, err := exec.Command("go", "doc", pkg.Path(), name).Output()
			if err != nil {
				t.Fatalf("go doc %s %s: %v", pkg.Path(), name, err)
			}
			for _, member := range members {
				if !regexp.MustCompile(`\b` + member + `\b`).Match(doc) {
					t.Errorf("go doc %s.%s does not show %s", pkg.Name(), name, member)
				}
			}
		}
	}
}

// borrowedMembers names the exported fields and methods of a type that an internal package declares.
func borrowedMembers(object *types.TypeName) (names []string) {
	var members []types.Object
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			members = append(members, field)
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		members = append(members, method.Obj())
	}
	for _, member := range members {
		if member.Exported() && member.Pkg() != nil && strings.HasPrefix(member.Pkg().Path(), module) && isInternal(member.Pkg().Path()) {
			names = append(names, member.Name())
		}
	}
	return names
}

package apicheck

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/opkit/opkit/internal/check/snapshot"
)

const module = "github.com/opkit/opkit"

// publicPackages loads every package that another module can import.
func publicPackages(t *testing.T) (packages []*types.Package) {
	t.Helper()
	const format = "{{if .GoFiles}}{{.ImportPath}}\t{{.Name}}\t{{.Dir}}\t{{.Export}}{{end}}" // tests alone are no API
	list := func(args ...string) (rows [][]string) {
		command := exec.Command("go", append([]string{"list", "-f", format}, args...)...)
		command.Stderr = os.Stderr
		out, err := command.Output()
		if err != nil {
			t.Fatalf("go list: %v", err)
		}
		for line := range strings.Lines(string(out)) {
			rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
		}
		return rows
	}
	var paths []string
	for _, row := range list(module + "/...") {
		if path, name, folder := row[0], row[1], row[2]; name != "main" && !isInternal(path) {
			paths = append(paths, path)
			// Reading the folder keeps go test from reusing a result after its files change.
			if _, err := os.ReadDir(folder); err != nil {
				t.Fatal(err)
			}
		}
	}
	compiled := map[string]string{}
	for _, row := range list(append([]string{"-export"}, paths...)...) {
		compiled[row[0]] = row[3]
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range paths {
		pkg, err := loader.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, pkg)
	}
	return packages
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// A lister writes a line for each thing that a program may rely on, so that a
// compatible change only ever adds lines.
type lister struct {
	pkg   *types.Package
	lines []string
}

func features(pkg *types.Package) []string {
	l := lister{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			l.addConstant(object)
		case *types.Var:
			l.add("%s: var %s", name, l.text(object.Type()))
		case *types.Func:
			l.add("%s: %s", name, l.text(object.Type()))
		case *types.TypeName:
			l.addType(name, object.Type())
		}
	}
	return l.lines
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, strings.TrimPrefix(l.pkg.Path(), path.Dir(module)+"/")+"."+fmt.Sprintf(format, args...))
}

// addConstant leaves out the values that a later release may change: defaults, and sets that a new dtype joins.
func (l *lister) addConstant(c *types.Const) {
	if kind := l.text(c.Type()); kind == "DTypeSet" || strings.HasPrefix(c.Name(), "Default") {
		l.add("%s: const %s", c.Name(), kind)
	} else {
		l.add("%s: const %s = %s", c.Name(), kind, c.Val().ExactString())
	}
}

func (l *lister) addType(name string, kind types.Type) {
	declared := strings.TrimPrefix(l.text(kind), name) // its type parameters, if any
	switch under := kind.Underlying().(type) {
	case *types.Struct:
		l.add("%s: struct%s", name, declared)
		if types.Comparable(kind) {
			l.add("%s: comparable", name)
		}
		for i := range under.NumFields() {
			if field := under.Field(i); field.Exported() {
				l.add("%s.%s: %s", name, field.Name(), strings.TrimSpace(fieldKind(field)+l.text(field.Type())+" "+under.Tag(i)))
			}
		}
	case *types.Interface: // on one line, since another method would break those that implement it
		var members []string
		for method := range under.Methods() {
			members = append(members, method.Name()+strings.TrimPrefix(l.text(method.Type()), "func"))
		}
		if !under.IsMethodSet() {
			for terms := range under.EmbeddedTypes() {
				members = append(members, l.text(terms))
			}
		}
		l.add("%s: interface%s{%s}", name, declared, strings.Join(members, "; "))
		return
	default:
		l.add("%s: type%s %s", name, declared, l.text(under))
	}
	byValue := types.NewMethodSet(kind)
	for selection := range types.NewMethodSet(types.NewPointer(kind)).Methods() {
		if method := selection.Obj(); method.Exported() {
			l.add("%s.%s: method %s", name, method.Name(), l.text(method.Type()))
			if byValue.Lookup(method.Pkg(), method.Name()) != nil {
				l.add("%s.%s: takes a value receiver", name, method.Name())
			}
		}
	}
}

func fieldKind(field *types.Var) string {
	if field.Embedded() {
		return "embedded "
	}
	return "field "
}

// text spells a type without the names of parameters and unexported types, which are free to change.
func (l *lister) text(kind types.Type) string {
	if pointer, ok := kind.(*types.Pointer); ok {
		return "*" + l.text(pointer.Elem())
	}
	if named, ok := kind.(*types.Named); ok && named.Obj().Pkg() != nil && !named.Obj().Exported() {
		return "unexported"
	}
	signature, ok := kind.(*types.Signature)
	if !ok {
		return types.TypeString(kind, func(other *types.Package) string {
			if other == l.pkg {
				return ""
			}
			return other.Name()
		})
	}
	var generic, parameters, results []string
	for parameter := range signature.TypeParams().TypeParams() {
		generic = append(generic, l.text(parameter)+" "+l.text(parameter.Constraint()))
	}
	for v := range signature.Params().Variables() {
		parameters = append(parameters, l.text(v.Type()))
	}
	for v := range signature.Results().Variables() {
		results = append(results, l.text(v.Type()))
	}
	if last := len(parameters) - 1; signature.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	return "func" + enclosed("[%s]", generic) + "(" + strings.Join(parameters, ", ") + ")" + enclosed(" (%s)", results)
}

func enclosed(format string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return fmt.Sprintf(format, strings.Join(items, ", "))
}

func TestWhichChangesAreBreaks(t *testing.T) {
	const before = `package p
		const C = 1
		type I interface{ M() }
		type S struct{ A int "json:\"a\""; b int }
		func (S) M(n int) {}
		func F[T int | bool](x T, f func(at int), rest ...int) error { return nil }`
	of := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", source, 0)
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return features(pkg)
	}
	for _, c := range []struct {
		old, now string
		breaks   bool
	}{
		{"b int", "B, c int", false}, {"n int", "count int", false}, {"at int", "int", false}, {"C = 1", "C, D = 1, 2", false},
		{"C = 1", "C = 2", true}, {"M() }", "M(); N() }", true}, {`\"a\"`, `\"A\"`, true}, {"A int", "A int64", true},
		{"b int", "b []int", true}, {"(S)", "(*S)", true}, {"...int", "[]int", true}, {"int | bool", "int", true}, {"func F", "func f", true},
	} {
		if gone := snapshot.Without(of(before), of(strings.Replace(before, c.old, c.now, 1))); len(gone) > 0 != c.breaks {
			t.Errorf("changing %s to %s loses %q; want a break: %v", c.old, c.now, gone, c.breaks)
		}
	}
}

package vm

import (
	"fmt"
	"go/format"
	"strings"
)

const noKernels = ` { panic("no vector kernels on this architecture") }`

// declarations returns the family's Go source, for the architectures that have assembly or for the others.
func (f *File) declarations(pkg string, assembly bool) ([]byte, error) {
	var b strings.Builder
	for _, size := range f.sizes {
		fmt.Fprintf(&b, "\n%sfunc (isa ISA) %s() int {\nreturn [...]int{", comment(size.name, size.doc), size.name)
		for _, target := range []Target{AVX2, AVX512, NEON} {
			fmt.Fprintf(&b, "%s: %d, ", target.Name, size.of(target))
		}
		b.WriteString("}[isa]\n}\n")
	}
	for _, fn := range f.funcs {
		if fn.entry != "" {
			continue
		}
		b.WriteString("\n" + comment(fn.name, fn.doc))
		switch {
		case !assembly && fn.hasBothWidths():
			b.WriteString("func (ISA) " + fn.decl + noKernels + "\n")
		case !assembly:
			b.WriteString("func " + fn.decl + noKernels + "\n")
		case fn.hasBothWidths():
			fn.writeMethod(&b)
		default:
			b.WriteString("//\n//go:noescape\nfunc " + fn.decl + "\n")
		}
	}
	with, constraint, imports := "amd64 || arm64", "!amd64 && !arm64", ""
	if f.onlyAVX512 {
		with, constraint = "amd64", "!amd64"
	}
	if assembly {
		constraint = with
		f.writeList(&b)
		if err := f.writeTrials(&b); err != nil {
			return nil, err
		}
	}
	if strings.Contains(b.String(), "unsafe.Pointer") {
		imports = "import \"unsafe\"\n"
	}
	return format.Source(fmt.Appendf(nil, "%s//go:build %s\n\npackage %s\n\n%s%s", header, constraint, pkg, imports, &b))
}

func comment(name, doc string) string {
	return "// " + name + " " + strings.ReplaceAll(strings.TrimSpace(doc), "\n", "\n// ") + "\n"
}

// symbol is the name of fn's assembly for a target.
func (fn *Func) symbol(target Target) string {
	if !fn.hasBothWidths() {
		return fn.name
	}
	return fmt.Sprintf("%s%sBy%d", strings.ToLower(fn.name[:1]), fn.name[1:], 8*target.VecBytes)
}

// writeMethod declares both forms of fn and the method that chooses one. Unlike
// a field that holds a function, a method lets its arguments stay on the stack.
func (fn *Func) writeMethod(b *strings.Builder) {
	var names []string
	for param := range fn.types.Params().Variables() {
		names = append(names, param.Name())
	}
	args, result := strings.Join(names, ", "), ""
	if fn.types.Results().Len() > 0 {
		result = "return "
	}
	wide, narrow, isWide := fn.symbol(AVX512), fn.symbol(AVX2), "isa.runs(&form"+fn.name+")"
	if fn.needsDot { // neither form can stand in for the other
		isWide = "isa == AVX512"
	}
	fmt.Fprintf(b, "func (isa ISA) %s {\nif onAMD64 && %s {\n%s%s(%s)\n} else {\n%[3]s%[6]s(%[5]s)\n}\n}\n",
		fn.decl, isWide, result, wide, args, narrow)
	for _, symbol := range []string{narrow, wide} {
		fmt.Fprintf(b, "\n//go:noescape\nfunc %s%s\n", symbol, strings.TrimPrefix(fn.decl, fn.name))
	}
	if fn.anyWidth {
		fmt.Fprintf(b, "\nvar form%s form\n", fn.name)
	}
}

func (f *File) writeTrials(b *strings.Builder) error {
	var entries string
	for _, fn := range f.funcs {
		if !fn.anyWidth || fn.entry != "" {
			continue
		}
		entries += fmt.Sprintf("form%s.register(%[1]q, func(isa ISA, t *trial) {\n", fn.name)
		for _, trial := range fn.trialsOrDefault() {
			call, err := trial.call(fn)
			if err != nil {
				return err
			}
			entries += call + "\n"
		}
		entries += "})\n"
	}
	if entries != "" {
		b.WriteString("\nfunc init() {\n" + entries + "}\n")
	}
	return nil
}

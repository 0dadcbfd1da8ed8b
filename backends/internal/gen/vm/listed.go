package vm

import (
	"fmt"
	"strings"
)

// Listed adds a kernel that drivers find in a table, and not by its name. It takes grid, a *simd.Grid.
// The entry is the Go source of the arguments that simd's list takes before the kernel's code.
func (f *File) Listed(name, entry string, body func(k *Kernel)) *Func {
	decl := name + "(grid *Grid)"
	fn := f.Func(decl+"; type Grid struct{}", "", body)
	fn.decl, fn.entry = decl, entry
	return fn
}

// writeList declares the listed kernels, and enters them in the table.
func (f *File) writeList(b *strings.Builder) {
	var entries string
	for _, fn := range f.funcs {
		if fn.entry == "" {
			continue
		}
		entry := fmt.Sprintf("list(%s, %s)", fn.entry, fn.symbol(AVX2))
		fmt.Fprintf(b, "func %s(grid *Grid)\n", fn.symbol(AVX2))
		if fn.anyWidth {
			entry = fmt.Sprintf("if m := %s; onAMD64 {\nm.widen(%s)\n}", entry, fn.symbol(AVX512))
			fmt.Fprintf(b, "func %s(grid *Grid)\n", fn.symbol(AVX512))
		}
		entries += entry + "\n"
	}
	if entries != "" {
		b.WriteString("\nfunc init() {\n" + entries + "}\n")
	}
}

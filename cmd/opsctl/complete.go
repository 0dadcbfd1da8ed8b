package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/format/printable"
	"github.com/opkit/opkit/meta"
)

// completions asks a Runtime, since backends may bring ops of their own.
func (a *app) completions(command *cobra.Command, call []string, list func(*opkit.Runtime) []string) (words []string) {
	_ = a.withOps(command.Context(), call, func(rt *opkit.Runtime) error { // with no Runtime there is nothing to offer
		words = list(rt)
		return nil
	})
	return words
}

func (a *app) completeBackends(command *cobra.Command, words []string, _ string) ([]string, cobra.ShellCompDirective) {
	names := a.completions(command, words, func(rt *opkit.Runtime) []string { return backendsOf(rt.Kernels()) })
	if command.Name() == "test" { // which also takes a path
		return names, cobra.ShellCompDirectiveDefault
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeFile(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func (a *app) completeOp(command *cobra.Command, words []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(words) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completions(command, nil, func(rt *opkit.Runtime) (names []string) {
		for _, op := range rt.Ops() {
			names = append(names, cobra.CompletionWithDesc(op.Name, op.Doc))
		}
		return names
	}), cobra.ShellCompDirectiveNoFileComp
}

// completeOpOrModel leaves to the shell what can only be a path.
func (a *app) completeOpOrModel(command *cobra.Command, words []string, partial string) ([]string, cobra.ShellCompDirective) {
	names, directive := a.completeOp(command, words, partial)
	if len(words) == 0 && !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, partial) }) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return names, directive
}

func (a *app) completeCall(command *cobra.Command, words []string, partial string) ([]string, cobra.ShellCompDirective) {
	if len(words) == 0 {
		return a.completeOpOrModel(command, words, partial)
	}
	name, value, hasValue := strings.Cut(partial, "=")
	offers := a.completions(command, words, func(rt *opkit.Runtime) []string {
		op, err := rt.Op(words[0])
		switch {
		case isModel(words[0]) && hasValue:
			return filesFor(name, value)
		case isModel(words[0]):
			return inputNames(command.Context(), rt, words[0])
		case err != nil:
			return nil
		case hasValue && op.InputIndex(name) >= 0:
			return filesFor(name, value)
		case hasValue:
			return attributeValues(rt, op, name)
		}
		return argumentNames(op)
	})
	if len(offers) == 1 && strings.HasSuffix(offers[0], string(filepath.Separator)) {
		return offers, cobra.ShellCompDirectiveNoSpace
	} else if hasValue {
		return offers, cobra.ShellCompDirectiveDefault
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// filesFor completes a path after NAME=, which zsh does not do by itself.
func filesFor(name, partial string) (words []string) {
	folder, start := filepath.Split(partial)
	entries, _ := os.ReadDir(cmp.Or(folder, ".")) // with no folder there is nothing to offer
	for _, entry := range entries {
		file := entry.Name()
		if entry.IsDir() {
			file += string(filepath.Separator)
		}
		if strings.HasPrefix(file, start) && (start != "" || file[0] != '.') && printable.Line(file, len(file)) == file {
			words = append(words, name+"="+folder+file)
		}
	}
	return words
}

func inputNames(ctx context.Context, rt *opkit.Runtime, path string) (names []string) {
	d, _ := formatOf(path).describe(ctx, rt, path) // with no model there is nothing to offer
	for _, in := range d.Inputs {
		if oneLine(in.Name) == in.Name {
			names = append(names, cobra.CompletionWithDesc(in.Name+"=", portType(in)))
		}
	}
	return names
}

func argumentNames(op *meta.Op) (names []string) {
	for _, in := range op.Inputs {
		names = append(names, cobra.CompletionWithDesc(in.Name+"=", in.Doc))
	}
	for _, spec := range op.Attrs {
		names = append(names, cobra.CompletionWithDesc(spec.Name+"=", spec.Doc))
	}
	return names
}

func attributeValues(rt *opkit.Runtime, op *meta.Op, name string) (words []string) {
	i := op.AttrIndex(name)
	if i < 0 {
		return nil
	}
	values := op.Attrs[i].Choices
	switch op.Attrs[i].Kind {
	case attr.KindBool:
		values = []string{"true", "false"}
	case attr.KindLayout:
		values = []string{"NCHW", "NHWC"}
	case attr.KindPlace:
		values = append(backendsOf(rt.Kernels()), attr.CPU().Name)
	case attr.KindDataType:
		values = strings.Split(meta.AllDTypes.String(), ", ")
	}
	for _, value := range values {
		words = append(words, name+"="+value)
	}
	return words
}

package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// completions asks a Runtime, since backends may bring ops of their own.
func (a *app) completions(command *cobra.Command, list func(*opkit.Runtime) []string) (words []string) {
	_ = a.withAllOps(command.Context(), func(rt *opkit.Runtime) error { // with no Runtime there is nothing to offer
		words = list(rt)
		return nil
	})
	return words
}

func (a *app) completeBackends(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.completions(command, func(rt *opkit.Runtime) []string { return backendsOf(rt.Kernels()) }), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeOp(command *cobra.Command, words []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(words) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completions(command, func(rt *opkit.Runtime) (names []string) {
		for _, op := range rt.Ops() {
			names = append(names, cobra.CompletionWithDesc(op.Name, op.Doc))
		}
		return names
	}), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeCall(command *cobra.Command, words []string, partial string) ([]string, cobra.ShellCompDirective) {
	if len(words) == 0 {
		return a.completeOp(command, words, partial)
	}
	name, _, hasValue := strings.Cut(partial, "=")
	offers := a.completions(command, func(rt *opkit.Runtime) []string {
		op, err := rt.Op(words[0])
		switch {
		case err != nil:
			return nil
		case hasValue:
			return attributeValues(op, name)
		}
		return argumentNames(op)
	})
	if hasValue {
		return offers, cobra.ShellCompDirectiveDefault
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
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

func attributeValues(op *meta.Op, name string) (words []string) {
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
	case attr.KindDataType:
		values = strings.Split(meta.AllDTypes.String(), ", ")
	}
	for _, value := range values {
		words = append(words, name+"="+value)
	}
	return words
}

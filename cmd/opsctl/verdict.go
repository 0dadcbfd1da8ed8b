package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/kerneltest"
)

func (t *tester) addStrictFlag(command *cobra.Command) {
	command.Flags().BoolVar(&t.strict, "strict", false, "fail if a kernel that would serve ran no case")
}

// insist is untested under --strict, and otherwise nil.
func (t *tester) insist(report *kerneltest.Report) error {
	if !t.strict {
		return nil
	}
	return untested(report)
}

// untested names the kernels that ran no case and would serve all the same. It is nil if there are none.
func untested(report *kerneltest.Report) error {
	var names []string
	for _, r := range report.Results {
		if r.Status != kerneltest.Skipped || r.Withdrawn {
			continue
		}
		name := r.Op + " " + r.DType.String()
		if r.Layout != attr.AnyLayout {
			name += "@" + r.Layout.String()
		}
		names = append(names, strings.TrimSpace(name+" "+r.Variant))
	}
	if names == nil {
		return nil
	}
	return fmt.Errorf("these kernels of backend %s ran no case: %s", report.Backend, strings.Join(names, ", "))
}

// refusal says why a host with this environment would not load the plugin, such as for an op that another
// backend defines. The host's quick check is left out where it would only repeat the kit, or go beyond --op.
func (t *tester) refusal(ctx context.Context, s subject, report *kerneltest.Report) error {
	if t.backend == "" || s.path == "" || s.path == t.attach || len(t.options.Cases) > 0 || report.Backend == "" || ctx.Err() != nil {
		return nil
	}
	var options []opkit.Option
	if report.Failed > 0 || len(s.ops) > 0 {
		options = append(options, opkit.WithoutQuickCheck())
	}
	err := t.withCandidate(ctx, s.path, func(*opkit.Runtime, string) error { return nil }, options...)
	if errors.As(err, new(*opkit.RefusedError)) {
		return fmt.Errorf("a host would refuse backend %s: %w", report.Backend, err)
	}
	return err
}

package main

import (
	"context"
	"io"

	"github.com/opkit/opkit"
)

func (a *app) runModel(ctx context.Context, m *modelCall, seed uint64, files []string) error {
	ports := m.program.Outputs()
	if err := checkFolders(files); err != nil {
		return err
	} else if err := checkFileCount(m.path, files, len(ports)); err != nil {
		return err
	}
	args, err := m.loaded(seed)
	if err != nil {
		return err
	}
	outputs, err := m.program.Run(ctx, append(args, opkit.Pin(a.backend))...)
	if err != nil {
		return err
	}
	described := make([]outputJSON, len(outputs))
	for i, t := range outputs {
		described[i] = namedOutput(ports[i].Name, t.Meta())
	}
	document := func(outputs []outputJSON) any { return map[string]any{"outputs": outputs} }
	return a.deliver(outputs, described, files, document, func(io.Writer) {})
}

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/opkit/opkit/embedder"
	"github.com/opkit/opkit/examples/internal/modelcli"
)

func (a *app) printScores(ctx context.Context, model *embedder.Classifier, query string, texts []string) error {
	scores, err := model.Score(ctx, query, texts)
	if err != nil {
		return fmt.Errorf("%s: %w", a.Model, err)
	}
	if a.JSON {
		return a.PrintJSON(map[string]any{"scores": scores})
	}
	var out strings.Builder
	for i, score := range scores {
		fmt.Fprintf(&out, "%7.3f  %s\n", score, modelcli.Printable(texts[i]))
	}
	return a.PrintText(out.String())
}

func (a *app) printClasses(ctx context.Context, model *embedder.Classifier, texts []string) error {
	all, err := model.Classify(ctx, texts)
	if err != nil {
		return err
	}
	best := make([]embedder.Class, len(all))
	for i, classes := range all {
		best[i] = classes[0]
	}
	if a.JSON {
		return a.PrintJSON(map[string]any{"classes": best})
	}
	var out strings.Builder
	for i, class := range best {
		fmt.Fprintf(&out, "%.3f  %s  %s\n", class.Score, modelcli.Printable(class.Label), modelcli.Printable(texts[i]))
	}
	return a.PrintText(out.String())
}

func (a *app) printSpans(ctx context.Context, model *embedder.Tagger, texts []string) error {
	all, err := model.Tag(ctx, texts)
	if err != nil {
		return err
	}
	if a.JSON {
		return a.PrintJSON(map[string]any{"spans": all})
	}
	var out strings.Builder
	for i, spans := range all {
		for _, s := range spans {
			fmt.Fprintf(&out, "%d:%d-%d  %.3f  %s  %s\n", i+1, s.Start, s.End, s.Score,
				modelcli.Printable(s.Label), modelcli.Printable(texts[i][s.Start:s.End]))
		}
	}
	return a.PrintText(out.String())
}

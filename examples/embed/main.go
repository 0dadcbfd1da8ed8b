// Embed prints the sentence embeddings of texts, or ranks the lines of a file against a query.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/embedder"
	"github.com/opkit/opkit/examples/internal/modelcli"
)

const help = `embed prints the sentence embedding of each text, or ranks the lines of a file against a query.

  embed --json "A cat sleeps." "Stocks fell."
  embed --rank notes.txt "how do I reset my password?"
  embed --bench --batch 8 --tokens 128`

func main() { newApp().Main() }

type app struct {
	*modelcli.Command
	rank        string
	top, tokens int
	ids         bool
}

func newApp() *app {
	a := &app{}
	a.Command = modelcli.New("embed [flags] TEXT...", help, "sentence-transformers/all-MiniLM-L6-v2", a.check, a.run)
	flags := a.Flags()
	flags.StringVar(&a.rank, "rank", "", "rank the lines of this `file` (- for standard input) against TEXT")
	flags.IntVar(&a.top, "top", 10, "with --rank: print the best `n` lines, or all for 0")
	flags.BoolVar(&a.ids, "ids", false, "print token ids instead of embeddings")
	flags.IntVar(&a.tokens, "tokens", 128, "with --bench: `n` tokens in each text")
	return a
}

func (a *app) check(texts []string) error {
	switch ranking := a.Flags().Changed("rank"); {
	case a.Bench && (len(texts) > 0 || ranking || a.ids):
		return errors.New("--bench takes no text, --rank or --ids")
	case ranking && (len(texts) != 1 || a.ids || a.rank == ""):
		return errors.New("--rank takes a file and one query, in quotes, and no --ids")
	case !a.Bench && len(texts) == 0:
		return errors.New("give at least one text")
	case a.top < 0 || a.tokens < 1:
		return errors.New("want --top of 0 or more, and --tokens of 1 or more")
	}
	return nil
}

func (a *app) run(ctx context.Context, texts []string) (err error) {
	var lines []line
	if a.rank != "" { // before a download that a wrong path would waste
		if lines, err = a.readLines(); err != nil {
			return err
		}
	}
	files, err := a.Files(ctx, a.Model)
	if err != nil {
		return err
	}
	rt, err := a.OpenRuntime(ctx)
	if err != nil {
		return err
	}
	defer rt.Close()
	model, err := embedder.Load(ctx, rt, files)
	if err != nil {
		return fmt.Errorf("%s: %w", a.Model, err)
	}
	defer model.Close()

	switch {
	case a.Bench:
		return a.bench(ctx, rt, model)
	case a.rank != "":
		return a.rankLines(ctx, model, texts[0], lines)
	case a.ids:
		var ids [][]int32
		for _, text := range texts {
			ids = append(ids, model.Tokenize(text))
		}
		return printRows(a, "ids", ids)
	}
	vectors, err := model.Encode(ctx, texts)
	if err != nil {
		return err
	}
	return printRows(a, "embeddings", vectors)
}

func printRows[T any](a *app, name string, rows [][]T) error {
	if a.JSON {
		return a.PrintJSON(map[string]any{name: rows})
	}
	var text strings.Builder
	for _, row := range rows {
		fmt.Fprintln(&text, strings.Trim(fmt.Sprint(row), "[]"))
	}
	return a.PrintText(text.String())
}

func (a *app) bench(ctx context.Context, rt *opkit.Runtime, model *embedder.Model) error {
	if a.tokens > model.MaxTokens() {
		return fmt.Errorf("--tokens is %d, but the model reads at most %d", a.tokens, model.MaxTokens())
	}
	sample := model.Tokenize(help)
	texts := slices.Repeat([][]int32{slices.Repeat(sample, a.tokens/len(sample)+1)[:a.tokens]}, a.Batch)
	run := func() error {
		_, err := model.EncodeTokens(ctx, texts)
		return err
	}
	return a.Benchmark(rt, run, func() (opkit.Plan, error) { return model.Profile(ctx, texts) })
}

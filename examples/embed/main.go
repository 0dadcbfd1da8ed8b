// Embed runs a text model: it embeds texts, ranks or scores them against a query, classifies them, or tags spans in them.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/embedder"
	"github.com/opkit/opkit/examples/internal/modelcli"
)

const help = `embed prints the sentence embedding of each text. With a flag, it ranks, scores, classifies or tags texts instead.

  embed --json "A cat sleeps." "Stocks fell."
  embed --rank notes.txt "how do I reset my password?"
  embed --score "who wrote Emma?" "Emma is a novel by Jane Austen." "Stocks fell."
  embed --classify --lines reviews.txt
  embed --tag "Ada Lovelace lived in London."
  embed --bench --batch 8 --tokens 128`

// The model of each task, unless --model names another.
const (
	defaultEmbedder   = "sentence-transformers/all-MiniLM-L6-v2"
	defaultReranker   = "cross-encoder/ms-marco-MiniLM-L6-v2"
	defaultClassifier = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
	defaultTagger     = "dslim/bert-base-NER"
)

func main() { newApp().Main() }

type app struct {
	*modelcli.Command
	rank, lines, modelFile    string
	top, tokens               int
	ids, score, classify, tag bool
}

func newApp() *app {
	a := &app{}
	a.Command = modelcli.New("embed [flags] TEXT...", help, defaultEmbedder, a.check, a.run)
	flags := a.Flags()
	flags.StringVar(&a.rank, "rank", "", "rank the lines of this `file` (- for standard input) against TEXT")
	flags.IntVar(&a.top, "top", 10, "with --rank: print the best `n` lines, or all for 0")
	flags.BoolVar(&a.ids, "ids", false, "print token ids instead of embeddings")
	flags.BoolVar(&a.score, "score", false, "score each TEXT against the first, which is the query (default model: "+defaultReranker+")")
	flags.BoolVar(&a.classify, "classify", false, "print the likeliest class of each TEXT (default model: "+defaultClassifier+")")
	flags.BoolVar(&a.tag, "tag", false, "print the spans in each TEXT, such as names (default model: "+defaultTagger+")")
	flags.StringVar(&a.lines, "lines", "", "take each line of this `file` (- for standard input) as a TEXT")
	flags.StringVar(&a.modelFile, "model-file", "", "the `file` of weights within the model, such as onnx/model_quantized.onnx")
	flags.IntVar(&a.tokens, "tokens", 128, "with --bench: `n` tokens in each text")
	return a
}

func (a *app) check(texts []string) error {
	ranking, fromFile := a.Flags().Changed("rank"), a.Flags().Changed("lines")
	modes := slices.DeleteFunc([]bool{a.Bench, ranking, a.ids, a.score, a.classify, a.tag}, func(set bool) bool { return !set })
	queries := 0
	if a.score {
		queries = 1
	}
	switch {
	case a.Bench && (len(texts) > 0 || ranking || a.ids || fromFile):
		return errors.New("--bench takes no text, --rank or --ids")
	case ranking && (len(texts) != 1 || a.ids || fromFile || a.rank == ""):
		return errors.New("--rank takes a file and one query, in quotes, and no --ids or --lines")
	case len(modes) > 1:
		return errors.New("give only one of --score, --classify, --tag, --rank, --ids and --bench")
	case fromFile && (a.lines == "" || len(texts) != queries):
		return errors.New("--lines takes a file in place of the texts; --score still needs its query")
	case a.score && !fromFile && len(texts) < 2:
		return errors.New("--score takes a query and at least one text")
	case !a.Bench && !fromFile && len(texts) == 0:
		return errors.New("give at least one text")
	case a.top < 0 || a.tokens < 1:
		return errors.New("want --top of 0 or more, and --tokens of 1 or more")
	}
	return nil
}

func (a *app) run(ctx context.Context, texts []string) error {
	if a.lines != "" {
		lines, err := a.ReadLines(a.lines)
		if err != nil {
			return err
		}
		texts = append(texts, lines...)
	}
	switch {
	case a.score:
		return withModel(ctx, a, defaultReranker, embedder.LoadClassifier, func(_ *opkit.Runtime, model *embedder.Classifier) error {
			return a.printScores(ctx, model, texts[0], texts[1:])
		})
	case a.classify:
		return withModel(ctx, a, defaultClassifier, embedder.LoadClassifier, func(_ *opkit.Runtime, model *embedder.Classifier) error {
			return a.printClasses(ctx, model, texts)
		})
	case a.tag:
		return withModel(ctx, a, defaultTagger, embedder.LoadTagger, func(_ *opkit.Runtime, model *embedder.Tagger) error {
			return a.printSpans(ctx, model, texts)
		})
	}
	return a.embed(ctx, texts)
}

// withModel lends use the model that --model names, or else the task's default.
func withModel[M interface{ Close() }](
	ctx context.Context, a *app, defaultModel string,
	load func(context.Context, *opkit.Runtime, fs.FS, ...embedder.Option) (M, error), use func(*opkit.Runtime, M) error,
) error {
	if !a.Flags().Changed("model") {
		a.Model = defaultModel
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
	model, err := load(ctx, rt, files, embedder.WithFile(a.modelFile))
	if err != nil {
		return fmt.Errorf("%s: %w", a.Model, err)
	}
	defer model.Close()
	return use(rt, model)
}

func (a *app) embed(ctx context.Context, texts []string) (err error) {
	var lines []line
	if a.rank != "" { // before a download that a wrong path would waste
		if lines, err = a.readLines(); err != nil {
			return err
		}
	}
	return withModel(ctx, a, defaultEmbedder, embedder.LoadWith, func(rt *opkit.Runtime, model *embedder.Model) error {
		switch {
		case a.Bench:
			return a.bench(ctx, rt, model)
		case a.rank != "":
			return a.rankLines(ctx, model, texts[0], lines)
		case a.ids:
			ids := make([][]int32, len(texts))
			for i, text := range texts {
				ids[i] = model.Tokenize(text)
			}
			return printRows(a, "ids", ids)
		}
		vectors, err := model.Encode(ctx, texts)
		if err != nil {
			return err
		}
		return printRows(a, "embeddings", vectors)
	})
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
